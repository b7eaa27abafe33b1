// The panel that tells of one node, and shows its code.

/** The first few, and a button for the rest. */
function chips(items, makeChip) {
  const FEW = 5;
  const list = html("dd", {}, items.slice(0, FEW).map(makeChip));
  const onclick = () => setChildren(list, items.map(makeChip));
  if (items.length > FEW) list.append(html("button", { onclick }, `${items.length - FEW} more`));
  return items.length > 0 && list;
}

const facts = (rows) => html(
  "dl", {},
  rows.filter(([, value]) => value).flatMap(([name, value]) => [html("dt", {}, name), value]));

const nodeChip = (node, onclick, text = titleOf(node)) =>
  html("button", { class: "dot", style: tinted(node.device), onclick }, text);

function describeKind(node) {
  if (node.op === "fusion") {
    if (node.isInterpreted) return "kernel, interpreted";
    return kernelAround(node) === node ? "kernel" : "stage of a kernel";
  }
  const kind = titleOf(node) === node.op || node.op === "cluster" ? "" : node.op;
  return node.isInterpreted ? "interpreted" : kind;
}

/** The kernels of the last graph that do a node's work, in whichever graph the node is. */
function kernelsFor(node, graph, lastGraph) {
  if (graph === lastGraph) return [kernelAround(node) ?? node].filter(({ code }) => code);
  if (node.op === "cluster" || isControlFlow(node)) return [];
  const sources = new Set(sourcesIn(node));
  const parts = lastGraph.nodes.filter(
    (part) => !part.body && !part.isShared && part.sources.some((name) => sources.has(name)),
  );
  const isPacking = (kernel) => ancestorsOf(kernel).some(({ runsOnce }) => runsOnce);
  const hasOp = (kernel) => nodesIn(kernel).some(({ op }) => op === node.op);
  return [...new Set(parts.map(kernelAround))]
    .filter((kernel) => kernel?.code)
    .sort((a, b) => isPacking(a) - isPacking(b) || hasOp(b) - hasOp(a));
}

function drawInspector(view, node) {
  const { graph, step, drawing } = view;
  const kernels = kernelsFor(node, graph, view.lastGraph);
  const code = kernels[0]?.code;
  const reveal = (other) => nodeChip(other, () => view.reveal(other));
  const origin = (value) => originOf(value, view.isOpen);
  const makerOf = ({ node: maker }) => (maker.op === "parameter" ? maker.parent : maker);
  const makers = [...new Set(usedValues(node).map(origin))];
  const results = new Set(node.results.map(origin));
  const readers =
    drawing.scene.cards.map((card) => card.node)
      .filter((other) => usedValues(other).some((value) => results.has(origin(value))))
      .filter((other) => !ancestorsOf(other).includes(node));
  const readChip = (value) => {
    const maker = makerOf(value);
    const text = `${value.isConstant ? "constant" : titleOf(maker)}: ${value.type}`;
    return nodeChip(maker, () => view.reveal(maker), text);
  };
  const text = (words, className) => words && html("dd", { class: className }, words.slice(0, 400));
  const kind = describeKind(node);
  return [
    html(
      "div",
      { class: "heading", style: tinted(node.device) },
      html("h2", {}, titleOf(node)),
      node.device && node.op !== "cluster" && html("span", { class: "badge" }, node.device),
      kind && html("small", {}, kind),
      node.body &&
        html(
          "button", { onclick: () => view.toggle(node) },
          view.isOpen(node) ? "Collapse" : "Expand"),
      html("button", { "aria-label": "Close", onclick: () => view.select(null) }, "×"),
      ),
    facts([
      ["Failed", text(code?.failure, "bad")],
      ["Apart as", text(node.because)],
      ["Nodes", chips(sourcesIn(node), (name) => html("span", { class: "name" }, name))],
      ["Ops", text(node.body && node.op !== "cluster" && opsIn(node))],
      ["Settings", text((!node.body || isComposite(node)) && node.attributes)],
      ["Reads", chips(makers, readChip)],
      ["Gives", chips(node.results, ({ type }) => html("span", {}, type))],
      ["Read by", chips(readers, reveal)],
      [
        "Kernels",
        kernels[0] !== node &&
          chips(kernels, (kernel) => nodeChip(kernel, () => view.reveal(kernel, lastStep))),
      ],
    ]),
    drawCodeTabs(code?.name, node, graph, step),
  ];
}
