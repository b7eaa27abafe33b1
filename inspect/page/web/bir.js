// Makes a graph from the lines of its text, each of which page.cpp has described in JSON.

/** See `TextLine` in ir/text/text.h. */
function readLines(descriptions) {
  const mention = ([name, type, port, device]) =>
    ({ name, type, port, device: device || undefined });
  return descriptions.map(([text, op, results, operands, parameters, ...rest]) => {
    const [opensRegion, attributes, device, notes, sources, because, runsOnce] = rest;
    return {
      text,
      op,
      opensRegion,
      attributes,
      notes,
      sources,
      runsOnce,
      results: results.map(mention),
      operands: operands.map(mention),
      parameters: parameters.map(mention),
      device: device || undefined,
      because: because || undefined,
    };
  });
}

const LITERAL_OPS = ["constant", "sizes", "iota", "broadcast", "reshape"];
const isLiteral = (value) => originOf(value, () => false).node.isLiteral;

class GraphReader {
  values = new Map();
  root = { body: [] };
  nodes = [];
  open = this.root;

  constructor(lines) {
    lines.forEach((line, number) => this.readLine(line, number));
  }

  readLine(line, number) {
    if (line.op === "graph") {
      for (const { name, type, port, device } of line.parameters)
        this.define(this.add({ op: "input", port, device }, number), name, type);
    } else if (line.op === "return") {
      for (const { name, port } of line.operands)
        this.add({ op: "output", port, operands: [this.values.get(name)] }, number);
    } else if (line.op === "yield") {
      this.open.yields = this.uses(line).map((value) => [value]);
    } else if (line.op === "}") {
      this.close(number);
    } else if (line.op) {
      this.readNode(line, number);
    }
  }

  uses(line) {
    return line.operands.map(({ name }) => this.values.get(name));
  }

  add(fields, line) {
    const parent = this.open === this.root ? null : this.open;
    const node = { operands: [], results: [], sources: [], attributes: "", ...fields, parent };
    node.firstLine = node.lastLine = line;
    node.device ??= parent?.device;
    this.open.body.push(node);
    this.nodes.push(node);
    return node;
  }

  define(node, name, type, fields) {
    const value = { node, index: node.results.length, type, ...fields };
    node.results.push(value);
    this.values.set(name, value);
  }

  readNode(line, number) {
    const { op, sources, attributes, because, runsOnce } = line;
    const device = line.device ?? (op === "cluster" ? "cpu" : undefined);
    const operands = this.uses(line);
    const node = this.add({ op, sources, operands, attributes, device, because, runsOnce }, number);
    const isConstant =
      op === "constant" || node.runsOnce || (op === "transfer" && node.operands[0].isConstant);
    node.isLiteral = LITERAL_OPS.includes(op) && node.operands.every(isLiteral);
    // Equal ones are merged, so each of these carries the names of nodes from all over the model.
    node.isShared = node.isLiteral || (op === "broadcast" && sources.length > 1);
    for (const { name, type } of line.results) this.define(node, name, type, { isConstant });
    if (line.opensRegion) this.enter(node, line.parameters);
    if (op === "if") this.enterArm("then", number);
  }

  enter(node, parameters) {
    node.body = [];
    this.open = node;
    const isLoop = node.op === "while";
    parameters.forEach(({ name, type }, i) => {
      const bound = node.operands[isLoop ? i + 1 : i];
      const parameter = { op: "parameter", parent: node, results: [] };
      this.define(parameter, name, type, { bound, isConstant: !isLoop && bound.isConstant });
    });
  }

  /** The two regions of an `if` become two nodes in its body. */
  enterArm(op, number) {
    const arm = this.add({ op }, number);
    arm.results = this.open.results.map(({ index, type }) => ({ node: arm, index, type }));
    this.enter(arm, []);
  }

  close(number) {
    const node = this.open;
    node.lastLine = number;
    this.open = node.parent ?? this.root;
    if (node.op === "then") this.enterArm("else", number);
    if (node.op === "else") {
      this.open.yields = node.results.map((_, i) => this.open.body.map((arm) => arm.results[i]));
      this.close(number);
    }
  }
}

/** `nodes` has all nodes in the order of the text, and `body` those that are inside no other. */
function readGraph(lines) {
  const { root, nodes } = new GraphReader(lines);
  return { body: root.body, nodes, lines: lines.map(({ text }) => text) };
}

const isControlFlow = (node) => ["while", "if", "then", "else"].includes(node.op);

const isComposite = (node) =>
  node.body && !isControlFlow(node) && !["cluster", "fusion"].includes(node.op);

const nodesIn = (node) => (node.body ?? []).flatMap((inner) => [inner, ...nodesIn(inner)]);

function ancestorsOf(node) {
  const ancestors = [];
  for (let outer = node.parent; outer; outer = outer.parent) ancestors.push(outer);
  return ancestors;
}

/** The fusion that is the node's kernel: a chain, if the node is in one. */
const kernelAround = (node) => [node, ...ancestorsOf(node)].findLast(({ op }) => op === "fusion");

/** The model's nodes behind a node and those inside it. */
function sourcesIn(node) {
  const work = nodesIn(node).filter((part) => !part.isShared && part.op !== "fusion");
  const parts = node.op === "fusion" && work.length > 0 ? work : [node, ...work];
  return [...new Set(parts.flatMap(({ sources }) => sources))];
}

/** Its operands, and the values from outside that its regions use. */
function usedValues(node) {
  if (!isControlFlow(node)) return node.operands;
  const parts = new Set([node, ...nodesIn(node)]);
  const used = [...parts].flatMap((part) => [...part.operands, ...(part.yields?.flat() ?? [])]);
  return used.filter((value) => !parts.has(value.node.parent));
}

/** Follows a value through the walls of clusters and fusions, and into those that `isOpen`. */
function originOf(value, isOpen) {
  for (;;) {
    const { node, bound, index } = value;
    if (bound && !isControlFlow(node.parent))
      value = bound;
    else if (node.body && !isControlFlow(node) && isOpen(node))
      value = node.yields[index][0];
    else
      return value;
  }
}
