// Every kernel and entry function, with the nodes that call it.

class CodeView {
  index = find("#code .index");
  sheet = find("#code .sheet");
  callers = new Map();

  constructor(graphView) {
    this.graphView = graphView;
    for (const node of graphView.lastGraph.nodes)
      if (node.code) addTo(this.callers, node.code.name, node);
    const names = [...new Set([...listings.keys(), ...this.callers.keys()])];
    const entry = (name) => {
      const callers = this.callers.get(name) ?? [];
      const onclick = ({ currentTarget }) => this.show(name, currentTarget);
      const note =
        callers[0]?.code.failure ? "failed" : callers.length > 1 && `× ${callers.length}`;
      const title = html("span", { class: "dot", style: tinted(callers[0]?.device) }, name);
      return html("button", { onclick }, title, html("small", {}, note));
    };
    setChildren(this.index, names.map(entry));
    if (names.length > 0)
      this.show(names[0], this.index.firstChild);
    else
      setChildren(this.sheet, html("p", { class: "empty" }, "No code was generated."));
  }

  show(name, entry) {
    const { graphView } = this;
    const callers = this.callers.get(name) ?? [];
    const [first] = callers;
    const callerChip = (node) =>
      nodeChip(node, () => graphView.reveal(node, lastStep), mainSource(node));
    choose(this.index, entry);
    setChildren(
      this.sheet,
      html(
        "div",
        { class: "heading" },
        html("h2", {}, name),
        html(
          "small", {},
          first?.op === "cluster" ? "entry function of a cluster" : first && opsIn(first)),
        ),
      facts([
        ["Failed", first?.code.failure && html("dd", { class: "bad" }, first.code.failure)],
        ["Runs for", chips(callers, callerChip)],
      ]),
      drawCodeTabs(name, first, graphView.lastGraph, lastStep),
    );
  }
}
