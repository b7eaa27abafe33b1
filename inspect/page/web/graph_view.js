// The drawn graph of any step, with its tools and legend.

function drawLegend({ shapes }) {
  const all = [...shapes.values()];
  const devices = [...new Set(all.map(({ node }) => node.device).filter(Boolean))].sort();
  const kinds = [
    ["kernel", "kernel", ({ kind }) => kind === "kernel"],
    ["op", "op", ({ kind, node }) => kind === "op" && !node.isInterpreted],
    ["interpreted", "interpreted", ({ node }) => node.isInterpreted],
    ["transfer", "transfer", ({ kind }) => kind === "transfer"],
    ["control", "loop or branch", ({ kind }) => kind === "control"],
    ["once", "runs once, at load", ({ node }) => node.runsOnce],
    ["port", "input or output", ({ kind }) => kind === "port"],
  ];
  const entry = (className, text, style) =>
    html("li", {}, html("i", { class: className, style }), text);
  return [
    ...devices.map((device) => entry("device", device, tinted(device))),
    ...kinds.filter(([, , isOne]) => all.some(isOne))
      .map(([className, text]) => entry(className, text)),
  ];
}

class GraphView {
  toggled = new Set();
  selected = null;
  isOpen = (node) =>
    this.toggled.has(node) !== (isControlFlow(node) || (node.op === "cluster" && !node.runsOnce));

  constructor(lastGraph) {
    this.lastGraph = lastGraph;
    this.viewport = new Viewport(find("#canvas"), find("#minimap"), (shape) => this.click(shape));
    this.search = new Search(this);
    setChildren(
      find("#step"),
      steps.map((step, i) => html("option", { value: i }, `${i}. ${stepTitle(step)}`)),
    );
    find("#step").onchange = ({ target }) => this.showStep(steps[target.value]);
    find("#constants").onchange = () => this.redrawAround(this.selected);
    find("#zoom-in").onclick = () => this.viewport.zoom(1.4);
    find("#zoom-out").onclick = () => this.viewport.zoom(1 / 1.4);
    find("#zoom-fit").onclick = () => this.viewport.fit();
    document.onkeydown = ({ key }) => key === "Escape" && this.select(null);
  }

  get showsConstants() {
    return find("#constants").checked;
  }

  async showStep(step) {
    this.graph = await step.graph();
    this.step = step;
    find("#step").value = steps.indexOf(step);
    this.selected = null;
    this.redrawAround(null);
  }

  /** Lays the graph out again, and keeps `node` where it is on the screen. */
  redrawAround(node) {
    const before = node && this.drawing.shapeOf(node);
    this.drawing = new Drawing(makeScene(this.graph, this));
    this.viewport.show(this.drawing);
    setChildren(find("#legend"), drawLegend(this.drawing.scene));
    this.search.mark();
    const after = node && this.drawing.shapeOf(node);
    this.select(after ? this.selected : null);
    if (!before || !after) return this.viewport.start();
    const { scale } = this.viewport;
    const right = after.x + after.width / 2 - before.x - before.width / 2;
    this.viewport.pan(right * scale, (after.y - before.y) * scale);
  }

  toggle(node) {
    if (!this.toggled.delete(node)) this.toggled.add(node);
    this.redrawAround(node);
  }

  click(shape) {
    this.select(shape?.node ?? null);
    if (shape && !shape.plan) this.viewport.keepInSight(shape);
  }

  select(node) {
    this.selected = node;
    const values = node ? [...usedValues(node), ...node.results] : [];
    this.drawing.markNodes("selected", node ? [node] : []);
    this.drawing.markValues(values.map((value) => originOf(value, this.isOpen)));
    find("#inspector").hidden = !node;
    setChildren(find("#inspector"), node ? drawInspector(this, node) : []);
  }

  /** Opens what hides a node of `step`, and goes there. */
  async reveal(node, step = this.step) {
    showView("graph");
    if (step !== this.step) await this.showStep(step);
    if (!this.drawing.scene.shapes.has(node)) {
      for (const outer of ancestorsOf(node)) {
        if (!this.isOpen(outer) && !this.toggled.delete(outer)) this.toggled.add(outer);
      }
      if (!node.runsOnce && node.results[0]?.isConstant) find("#constants").checked = true;
      this.redrawAround(null);
    }
    this.select(node);
    this.viewport.reveal(this.drawing.shapeOf(node));
  }
}
