// Turns a graph into cards, boxes and wires with coordinates. A node that is open is a box with a
// layout of its own, and values pass through ports on its walls.

const LETTER_WIDTH = 6.7;
const BOX_PADDING = 18;
const BOX_HEADER = 44;
const LINE_HEIGHT = 17;

/** How much an op says about the kernel that it is in. */
function weight(op) {
  if (LITERAL_OPS.includes(op)) return 0;
  if (["transpose", "slice", "copy"].includes(op)) return 1;
  return /^(dot|conv|reduce|scan|gather|scatter)/.test(op) ? 3 : 2;
}

/** The one of a node's sources that stands for them all. */
function mainSource(node) {
  const parts = nodesIn(node).filter(({ body, sources }) => !body && sources.length > 0);
  return (parts.sort((a, b) => weight(b.op) - weight(a.op))[0] ?? node).sources[0];
}

/** What a kernel does, such as "dot, 2 add", with the ops that say most first. */
function opsIn(node) {
  const counts = new Map();
  for (const { op, body } of nodesIn(node))
    if (!body) counts.set(op, (counts.get(op) ?? 0) + 1);
  const all = [...counts.keys()].sort((a, b) => weight(b) - weight(a));
  const shown = all.filter((op) => weight(op) > 0 || weight(all[0]) === 0);
  return shown.map((op) => (counts.get(op) > 1 ? `${counts.get(op)} ${op}` : op)).join(", ");
}

function kindOf(node) {
  if (node.port !== undefined) return "port";
  if (node.op === "fusion") return "kernel";
  if (isControlFlow(node)) return "control";
  return ["cluster", "transfer", "constant"].includes(node.op) ? node.op : "op";
}

function makeCard(node) {
  const kind = kindOf(node);
  const [first, ...others] = node.op === "output" ? node.operands : node.results;
  const type = first ? first.type + (others.length > 0 ? ` +${others.length}` : "") : "";
  const title = titleOf(node);
  const lines = [];
  if (kind === "cluster")
    lines.push({ text: counted(kernelsIn(nodesIn(node)).length, "kernel") });
  else if (node.body && !isComposite(node))
    lines.push({ text: opsIn(node) });
  const sources = kind === "transfer" || kind === "cluster" ? [] : sourcesIn(node);
  if (sources.length > 0) {
    const more = sources.length > 1 ? `  +${sources.length - 1}` : "";
    lines.push({ text: (mainSource(node) ?? sources[0]) + more, isSource: true });
  }
  const card = { kind, node, title, type: kind === "cluster" ? "" : type, lines, gathers: true };
  const letters =
    Math.max(title.length + card.type.length + 4, largest(lines, ({ text }) => text.length));
  card.width =
    2 * Math.round(clamp(letters * LETTER_WIDTH + 22, 110, kind === "op" ? 270 : 330) / 2);
  card.height =
    26 + lines.length * LINE_HEIGHT + (lines.length > 0 && node.op === "fusion" ? 8 : 0);
  return card;
}

function boxTitle(node) {
  if (node.op === "cluster") {
    const kernels = kernelsIn(nodesIn(node)).length;
    return titleOf(node) + (kernels > 0 ? ` · ${counted(kernels, "kernel")}` : "");
  }
  return node.op === "while" ? "while ↻" : titleOf(node);
}

/** Lays out the nodes of one region. `owner` is the node whose body they are, if any. */
function planRegion(nodes, owner, view) {
  const isShown = (value) => view.showsConstants || !value.isConstant;
  const items = [];
  const entries = [];
  const ends = new Map();
  const nets = new Map();

  const addEntry = (value) => {
    const port = { pin: "top", width: 0, height: BOX_HEADER - LAYER_GAP };
    entries.push({ value, port });
    return { item: port, offset: 0 };
  };
  const connect = (value, item, offset) => {
    if (!isShown(value)) return;
    const isOwnParameter = value.bound && value.node.parent === owner;
    if (!ends.has(value)) ends.set(value, addEntry(isOwnParameter ? value.bound : value));
    const from = ends.get(value);
    if (!nets.has(from)) nets.set(from, { from, to: [], values: new Set() });
    const net = nets.get(from);
    net.values.add(value);
    if (!net.to.some((end) => end.item === item && end.offset === offset))
      net.to.push({ item, offset });
  };

  if (owner?.op === "while" || owner?.op === "if") {
    if (isShown(owner.operands[0])) addEntry(owner.operands[0]);
  }
  for (const node of nodes) {
    if (!node.runsOnce && node.results.length > 0 && !node.results.some(isShown)) continue;
    const item = node.body && view.isOpen(node) ? makeBox(node, view) : makeCard(node);
    items.push(item);
    if (item.plan) {
      const offsetOf = (port) => item.left + port.x - item.width / 2;
      for (const { value, port } of item.plan.entries) connect(value, item, offsetOf(port));
      const exits = item.plan.exits.slice(node.op === "while" ? 1 : 0);
      node.results.forEach((value, i) => ends.set(value, { item, offset: offsetOf(exits[i]) }));
    } else {
      for (const value of usedValues(node)) connect(value, item, 0);
      const end = { item, offset: 0 };
      for (const value of node.results) ends.set(value, end);
    }
  }
  const exits = (owner?.yields ?? []).map((values) => {
    const port = { pin: "bottom", width: 0, height: 0 };
    for (const value of values) connect(value, port, 0);
    return port;
  });
  const all = [...entries.map(({ port }) => port), ...items, ...exits];
  return {
    items: all,
    nets: [...nets.values()],
    entries,
    exits,
    ...layOut(all, [...nets.values()])
  };
}

function makeBox(node, view) {
  const plan = planRegion(node.body, node, view);
  const title = boxTitle(node);
  const titleWidth = Math.min(title.length, 48) * LETTER_WIDTH + 20;
  const width = 2 * Math.round(Math.max(plan.width, titleWidth) / 2 + BOX_PADDING);
  const top = plan.entries.length > 0 ? 0 : BOX_HEADER;
  const height =
    Math.max(BOX_HEADER, top + plan.height + (plan.exits.length > 0 ? 0 : BOX_PADDING));
  const left = Math.round((width - plan.width) / 2);
  return { kind: kindOf(node), node, title, titleWidth, plan, width, height, top, left };
}

/** `view` says which nodes are open, and whether constants are shown. Outer boxes come first. */
function makeScene(graph, view) {
  const plan = planRegion(graph.body, null, view);
  const
    scene = { width: plan.width, height: plan.height, boxes: [], cards: [], ports: [], wires: [] };
  const place = ({ items, nets }, left, top) => {
    for (const { strokes, values } of nets) {
      const origins = [...values].map((value) => originOf(value, view.isOpen));
      scene.wires.push({ strokes, left, top, origins });
    }
    for (const item of items) {
      item.x += left - item.width / 2;
      item.y += top;
      (item.plan ? scene.boxes : item.node ? scene.cards : scene.ports).push(item);
      if (item.plan) place(item.plan, item.x + item.left, item.y + item.top);
    }
  };
  place(plan, 0, 0);
  scene.shapes = new Map([...scene.boxes, ...scene.cards].map((shape) => [shape.node, shape]));
  return scene;
}
