// Draws a scene as SVG. A card has its text only while it is on the screen, and large enough.

const SMALLEST_TEXT_SCALE = 0.3;
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `11px ${getComputedStyle(document.body).getPropertyValue("--mono")}`;

/** The names of a model's nodes differ most at their ends, so those keep their end. */
function fitted(text, width, keepsEnd = false) {
  const all = [...text];
  let letters = keepsEnd ? all.slice(-60) : all.slice(0, 60);
  const shown = () => {
    const dots = letters.length < all.length ? "…" : "";
    return keepsEnd ? dots + letters.join("") : letters.join("") + dots;
  };
  while (letters.length > 0 && ruler.measureText(shown()).width > width)
    letters = keepsEnd ? letters.slice(1) : letters.slice(0, -1);
  return shown();
}

function wirePath({ strokes, left, top }) {
  let path = "";
  for (const { points, target, isStub } of strokes) {
    points.forEach(([x, y], i) => {
      const [lastX, lastY] = points[i - 1] ?? [];
      const middle = top + (y + lastY) / 2;
      if (i === 0)
        path += `M${left + x} ${top + y}`;
      else if (x === lastX)
        path += `V${top + y}`;
      else
        path += `C${left + lastX} ${middle} ${left + x} ${middle} ${left + x} ${top + y}`;
      if (i === 0 && isStub) path += "a3 3 0 0 0 0-6a3 3 0 0 0 0 6";
    });
    if (target?.gathers) path += "m-3.5-5.5l3.5 4.5l3.5-4.5";
  }
  return path;
}

function drawShape(shape, className, ...parts) {
  const { node, kind, x, y } = shape;
  const states =
    [node.isInterpreted && "interpreted", node.code?.failure && "failed", node.runsOnce && "once"];
  const element = svg("g", {
    class: [className, kind, ...states].filter(Boolean).join(" "),
    style: tinted(node.device),
    transform: `translate(${x} ${y})`,
  });
  element.shape = shape;
  return fill(element, {}, parts);
}

function drawCard(card) {
  const { node, kind, width, height } = card;
  const isRound = kind === "port" || kind === "transfer";
  const parts = [svg("rect", { class: "face", width, height, rx: isRound ? 13 : 6 })];
  if (kind === "kernel")
    parts.push(svg("path", { class: "head", d: `M0 25V6q0-6 6-6H${width - 6}q6 0 6 6V25z` }));
  if (kind === "transfer") {
    const from = tinted(deviceOf(node.operands[0]));
    parts.push(svg("path", { class: "head", style: from, d: "M13 0a13 13 0 0 0 0 26z" }));
    parts.push(svg("path", { class: "head", d: `M${width - 13} 0a13 13 0 0 1 0 26z` }));
  }
  return drawShape(card, "card", ...parts);
}

function drawCardText({ node, kind, title, type, lines, width }) {
  const margin = kind === "transfer" ? 18 : 10;
  const room = width - 2 * margin;
  const shownTitle = fitted(title, type ? room * 0.65 : room, kind === "port");
  const shownType = fitted(type, room - ruler.measureText(shownTitle).width - 8);
  const firstLine = node.op === "fusion" ? 41 : 34;
  return svg(
    "g",
    {},
    svg("text", { class: "title", x: margin, y: 17 }, shownTitle),
    svg("text", { class: "type", x: width - margin, y: 17 }, shownType),
    lines.map(
      ({ text, isSource }, i) => svg(
        "text",
        { class: isSource ? "source" : "ops", x: margin, y: firstLine + i * LINE_HEIGHT },
        fitted(text, room, isSource),
        ),
      ),
  );
}

class Drawing {
  constructor(scene) {
    this.scene = scene;
    for (const box of scene.boxes) {
      const face = svg("rect", { class: "face", width: box.width, height: box.height, rx: 10 });
      box.element = drawShape(box, "box", face);
    }
    for (const card of scene.cards) card.element = drawCard(card);
    for (const wire of scene.wires)
      wire.element = svg("path", { class: "wire", d: wirePath(wire) });
    const label = (box) => drawShape(
      box,
      "label",
      svg("rect", { x: 8, y: 8, width: box.titleWidth, height: 21, rx: 5 }),
      svg("text", { x: 18, y: 22.5 }, fitted(box.title, box.titleWidth - 16)),
    );
    const elements = (shapes) => shapes.map(({ element }) => element);
    this.element = svg(
      "g",
      {},
      elements(scene.boxes),
      elements(scene.wires),
      scene.ports.map(({ x, y }) => svg("circle", { class: "pin", cx: x, cy: y, r: 3 })),
      scene.boxes.map(label),
      elements(scene.cards),
    );
  }

  /** `area` is the part of the scene that is on the screen. */
  showText(area, scale) {
    for (const card of this.scene.cards) {
      const isSeen = scale >= SMALLEST_TEXT_SCALE && card.x < area.x + area.width &&
        card.x + card.width > area.x && card.y < area.y + area.height &&
        card.y + card.height > area.y;
      if (isSeen && !card.text?.parentNode) card.element.append((card.text ??= drawCardText(card)));
      if (!isSeen) card.text?.remove();
    }
  }

  /** The card or box that shows a node, or the closed one that holds it. */
  shapeOf(node) {
    return [node, ...ancestorsOf(node)].map((each) => this.scene.shapes.get(each)).find(Boolean);
  }

  markNodes(className, nodes) {
    const marked = new Set(nodes.map((node) => this.shapeOf(node)));
    for (const shape of this.scene.shapes.values())
      shape.element.classList.toggle(className, marked.has(shape));
  }

  markValues(values) {
    const marked = new Set(values);
    for (const { element, origins } of this.scene.wires)
      element.classList.toggle("selected", origins.some((origin) => marked.has(origin)));
  }
}
