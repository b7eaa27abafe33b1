// Panning, zooming and the minimap.

class Viewport {
  x = 0;
  y = 0;
  scale = 1;

  constructor(canvas, minimap, onClick) {
    this.canvas = canvas;
    this.minimap = minimap;
    this.followPointer(onClick);
    canvas.addEventListener("wheel", (event) => this.turnWheel(event), { passive: false });
    canvas.onkeydown = (event) => this.pressKey(event);
    minimap.onpointerdown = minimap.onpointermove = (event) => this.pointAtMinimap(event);
    new ResizeObserver(() => this.drawing && this.update()).observe(canvas);
  }

  get area() {
    const { clientWidth, clientHeight } = this.canvas;
    return {
      x: this.x,
      y: this.y,
      width: clientWidth / this.scale,
      height: clientHeight / this.scale
    };
  }

  get fittingScale() {
    const { width, height } = this.drawing.scene;
    const { clientWidth, clientHeight } = this.canvas;
    return Math.min((clientWidth - 80) / width, (clientHeight - 130) / height, 1.25);
  }

  show(drawing) {
    this.drawing = drawing;
    this.canvas.replaceChildren(drawing.element);
    this.paintMinimap();
  }

  /** All of a small graph, and the top of a large one. */
  start() {
    const READABLE = 0.65;
    const { width, cards } = this.drawing.scene;
    if (this.fittingScale >= READABLE) return this.fit();
    const wholeWidth = (this.canvas.clientWidth - 200) / width;
    this.scale = clamp(wholeWidth, READABLE, 1);
    const first = cards.find(({ node }) => node.op === "input") ?? cards[0];
    const showsAll = wholeWidth >= READABLE;
    this.x = (showsAll ? width / 2 + 40 : first.x + first.width / 2) - this.area.width / 2;
    this.y = (showsAll ? 0 : first.y) - 76 / this.scale;
    this.update();
  }

  fit() {
    const { width, height } = this.drawing.scene;
    this.scale = this.fittingScale;
    this.centreOn(width / 2, height / 2);
  }

  centreOn(x, y) {
    this.x = x - this.area.width / 2;
    this.y = y - this.area.height / 2;
    this.update();
  }

  reveal({ x, y, width, height }) {
    this.scale = Math.max(this.scale, 0.9);
    this.centreOn(x + width / 2, y + Math.min(height / 2, this.area.height / 3));
  }

  /** Moves no further than it takes, as when a panel has covered the shape. */
  keepInSight({ x, width }) {
    const margin = 130 / this.scale;
    if (width + margin < this.area.width)
      this.x = Math.max(this.x, x + width + margin - this.area.width);
    this.update();
  }

  pan(right, down) {
    this.x += right / this.scale;
    this.y += down / this.scale;
    this.update();
  }

  /** The point (x, y) of the screen stays where it is. */
  zoom(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const before = this.scale;
    this.scale = clamp(before * factor, Math.min(this.fittingScale, 0.2), 3);
    this.x += x / before - x / this.scale;
    this.y += y / before - y / this.scale;
    this.update();
  }

  update() {
    const { scene, element } = this.drawing;
    const { area, scale } = this;
    element.setAttribute("transform", `scale(${scale}) translate(${- area.x} ${- area.y})`);
    this.drawing.showText(area, scale);
    const percent = (part, whole) => `${clamp((100 * part) / whole, 0, 100)}%`;
    const inset = [
      percent(area.y, scene.height),
      percent(scene.width - area.x - area.width, scene.width),
      percent(scene.height - area.y - area.height, scene.height),
      percent(area.x, scene.width),
    ];
    this.minimap.lastElementChild.style.inset = inset.join(" ");
    this.minimap.hidden = inset.every((side) => side === "0%");
  }

  followPointer(onClick) {
    const { canvas } = this;
    let press = null;
    canvas.onpointerdown = (event) => {
      if (event.button === 0) press = { x: event.clientX, y: event.clientY, isDrag: false };
    };
    canvas.onpointermove = (event) => {
      if (!press || event.buttons === 0) return;
      const [right, down] = [press.x - event.clientX, press.y - event.clientY];
      if (!press.isDrag && Math.hypot(right, down) < 4) return;
      canvas.setPointerCapture(event.pointerId);
      press = { x: event.clientX, y: event.clientY, isDrag: true };
      this.pan(right, down);
    };
    canvas.onpointerup = (event) => {
      if (press && !press.isDrag) onClick(event.target.closest(".card, .box, .label")?.shape);
      press = null;
    };
  }

  turnWheel(event) {
    event.preventDefault();
    const { left, top } = this.canvas.getBoundingClientRect();
    const factor = Math.exp(-clamp(event.deltaY, -30, 30) / 120);
    if (event.ctrlKey || event.metaKey)
      this.zoom(factor, event.clientX - left, event.clientY - top);
    else
      this.pan(event.deltaX, event.deltaY);
  }

  pressKey(event) {
    const page = this.canvas.clientHeight * 0.8;
    const actions = {
      "+": () => this.zoom(1.3),
      "=": () => this.zoom(1.3),
      "-": () => this.zoom(1 / 1.3),
      0: () => this.fit(),
      ArrowLeft: () => this.pan(-80, 0),
      ArrowRight: () => this.pan(80, 0),
      ArrowUp: () => this.pan(0, -80),
      ArrowDown: () => this.pan(0, 80),
      PageUp: () => this.pan(0, -page),
      PageDown: () => this.pan(0, page),
    };
    if (!event.ctrlKey && !event.metaKey) actions[event.key]?.();
  }

  pointAtMinimap(event) {
    if (event.buttons !== 1) return;
    this.minimap.setPointerCapture(event.pointerId);
    const { left, top, width, height } = this.minimap.getBoundingClientRect();
    const { scene } = this.drawing;
    this.centreOn(
      clamp((event.clientX - left) / width, 0, 1) * scene.width,
      clamp((event.clientY - top) / height, 0, 1) * scene.height,
    );
  }

  /** Most graphs are far longer than wide, so the map does not keep their proportions. */
  paintMinimap() {
    const { width, height, boxes, cards } = this.drawing.scene;
    const picture = this.minimap.firstElementChild;
    const mapHeight = clamp((96 * height) / width, 60, 560);
    this.minimap.style.height = `${mapHeight}px`;
    picture.width = 2 * 96;
    picture.height = 2 * mapHeight;
    const brush = picture.getContext("2d");
    brush.scale(picture.width / width, picture.height / height);
    for (const shape of [...boxes, ...cards]) {
      brush.globalAlpha = shape.plan ? 0.14 : 0.85;
      brush.fillStyle = colourOf(shape.node.device);
      brush.fillRect(shape.x, shape.y, shape.width, shape.height);
    }
  }
}
