// Reads graphs as ir/text_printer.cpp writes them, one node on a line.

const STRING = /"[^"\\]*(?:\\.[^"\\]*)*"/g;
// These are for masked lines. A `%` inside a size follows no space.
const VALUE = /(?<=^|[ (])%(?:[\w.]+|"_*")/g;
const PORT = /(?<=[ (])(%(?:[\w.]+|"_*"))(?:: (\w+\[[^\]]*\]))?([^%]*)/dg;
const NODE = /^ *(?:(%[^=]*) = )?(\w+)\(/d;

/** A piece of a line, with a copy in which strings are blank, so that no name looks like syntax. */
class Text {
  constructor(text, masked = text.replace(STRING, (all) => `"${"_".repeat(all.length - 2)}"`)) {
    this.text = text;
    this.masked = masked;
  }

  slice(start, end) {
    return new Text(this.text.slice(start, end), this.masked.slice(start, end));
  }

  groups(match) {
    return match.indices.map((range) => range && this.slice(...range));
  }

  /** The first group of the first match. */
  find(pattern) {
    const match = pattern.exec(this.masked);
    return match ? this.groups(match)[1] : undefined;
  }

  matches(pattern) {
    return Array.from(this.masked.matchAll(pattern), (match) => this.groups(match));
  }

  all(pattern) {
    const found = this.masked.matchAll(pattern);
    return Array.from(found, ({ 0: whole, index }) => this.text.slice(index, index + whole.length));
  }

  strings() {
    return this.all(/"_*"/g).map(unquote);
  }
}

/** Control characters and stray bytes stay as `\xHH`. */
const unquote = (name) => (name[0] === "\"" ? name.slice(1, -1).replace(/\\(["\\])/g, "$1") : name);

function closingParenthesis(masked, start) {
  let at = start;
  for (let depth = 1; at < masked.length; ++at) {
    if (masked[at] === "(") ++depth;
    if (masked[at] === ")" && --depth === 0) break;
  }
  return at;
}

/** The parts of a node's line, or null for any other line. */
function splitNode(line) {
  const head = line.masked.startsWith("graph(") ? null : NODE.exec(line.masked);
  if (!head) return null;
  const close = closingParenthesis(line.masked, head[0].length);
  const open = line.masked.indexOf(" (%", close);
  const tail = line.slice(close + 1, open < 0 ? undefined : open);
  const results = line.groups(head)[1]?.all(VALUE) ?? [];
  const ownName = /^%[A-Za-z_]/.test(results[0] ?? "") ? [results[0].slice(1)] : [];
  return {
    op: head[2],
    results,
    inside: line.slice(head[0].length, close),
    tail,
    parameters: open < 0 ? [] : line.slice(open).matches(PORT),
    sources: tail.find(/ from\(([^)]*)\)/d)?.strings() ?? ownName,
  };
}

const deviceIn = (text) => text.find(/ on\(([^)]*)\)/d)?.text;

const LITERAL_OPS = ["constant", "sizes", "iota", "broadcast", "reshape"];
const isLiteral = (value) => originOf(value, () => false).node.isLiteral;

class GraphReader {
  values = new Map();
  root = { body: [] };
  nodes = [];
  open = this.root;

  constructor(text) {
    this.lines = text.trimEnd().split("\n");
    this.lines.forEach((line, number) => this.readLine(new Text(line), number));
  }

  readLine(line, number) {
    const word = /^ *(\w+|})/.exec(line.masked)?.[1];
    if (word === "graph")
      this.readInputs(line, number);
    else if (word === "return")
      this.readOutputs(line, number);
    else if (word === "yield")
      this.open.yields = this.uses(line).map((value) => [value]);
    else if (word === "}")
      this.close(line, number);
    else
      this.readNode(splitNode(line), number);
  }

  uses(text) {
    return text.all(VALUE).map((name) => this.values.get(name));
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

  readInputs(line, number) {
    for (const [, name, type, rest] of line.matches(PORT)) {
      // An input with a role has a number, and its name is in the role.
      const role = /^%\d/.test(name.text) && rest.find(/^ (entropy|\w+\("_*"\))/d);
      const port = role ? (role.strings()[0] ?? role.text) : unquote(name.text.slice(1));
      this.define(
        this.add({ op: "input", port, device: deviceIn(rest) }, number), name.text, type.text);
    }
  }

  readOutputs(line, number) {
    for (const [, name, , rest] of line.matches(PORT)) {
      const port = rest.strings()[0] ?? unquote(name.text.slice(1));
      this.add({ op: "output", port, operands: [this.values.get(name.text)] }, number);
    }
  }

  readNode(parts, number) {
    if (!parts) return;
    const { op, inside, tail, sources } = parts;
    const start = inside.masked.search(/(?<=^|, )[^%]/);
    const node = this.add(
      {
        op,
        sources,
        operands: this.uses(inside),
        attributes: start < 0 ? "" : inside.text.slice(start),
        device: deviceIn(tail) ?? (op === "cluster" ? "cpu" : undefined),
        name: op === "composite" ? inside.strings()[0] : undefined,
        because: inside.find(/because = ("_*")/d)?.strings()[0],
        runsOnce: op === "cluster" && /\bonce = 1/.test(inside.masked),
      },
      number,
    );
    const isConstant =
      op === "constant" || node.runsOnce || (op === "transfer" && node.operands[0].isConstant);
    node.isLiteral = LITERAL_OPS.includes(op) && node.operands.every(isLiteral);
    // Equal ones are merged, so each of these carries the names of nodes from all over the model.
    node.isShared = node.isLiteral || (op === "broadcast" && sources.length > 1);
    const types = tail.all(/\w+\[[^\]]*\]/g);
    parts.results.forEach((name, i) => this.define(node, name, types[i], { isConstant }));
    if (tail.masked.endsWith(" {") || parts.parameters.length > 0)
      this.enter(node, parts.parameters);
    if (op === "if") this.enterArm("then", number);
  }

  enter(node, parameters) {
    node.body = [];
    this.open = node;
    const isLoop = node.op === "while";
    parameters.forEach(([, name, type], i) => {
      const bound = node.operands[isLoop ? i + 1 : i];
      const parameter = { op: "parameter", parent: node, results: [] };
      this.define(
        parameter, name.text, type.text, { bound, isConstant: !isLoop && bound.isConstant });
    });
  }

  /** The two regions of an `if` become two nodes in its body. */
  enterArm(op, number) {
    const arm = this.add({ op }, number);
    arm.results = this.open.results.map(({ index, type }) => ({ node: arm, index, type }));
    this.enter(arm, []);
  }

  close(line, number) {
    const node = this.open;
    node.lastLine = number;
    this.open = node.parent ?? this.root;
    if (node.op === "then") this.enterArm("else", number);
    if (node.op === "else") {
      this.open.yields = node.results.map((_, i) => this.open.body.map((arm) => arm.results[i]));
      this.close(line, number);
    }
  }
}

/** `nodes` has all nodes in the order of the text, and `body` those that are inside no other. */
function readGraph(text) {
  const { root, nodes, lines } = new GraphReader(text);
  return { body: root.body, nodes, lines };
}

const isControlFlow = (node) => ["while", "if", "then", "else"].includes(node.op);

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
