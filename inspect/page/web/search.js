// Finding nodes by the names that they had in the model, or by their kernel's name or their op.

/** One match for each name and kernel, whole names first. */
function findNodes(graph, query) {
  const wanted = query.toLowerCase();
  const matches = new Map();
  // A shared node counts only for a name that nothing else has.
  for (const node of graph.nodes.toSorted((a, b) => !!a.isShared - !!b.isShared)) {
    const holder = kernelAround(node) ?? node;
    const sources = ["cluster", "fusion", "transfer"].includes(node.op) ? [] : node.sources;
    const names = sources.filter((name) => name.toLowerCase().includes(wanted));
    const title = holder === node ? titleOf(node) : "";
    const isNamed = node.code || node.port !== undefined;
    if (isNamed ? title.toLowerCase().includes(wanted) : title === wanted) names.push(title);
    for (const name of names) {
      if (!matches.has(name)) matches.set(name, new Set());
      if (!node.isShared || matches.get(name).size === 0) matches.get(name).add(holder);
    }
  }
  const isWhole = ({ name }) => name.toLowerCase() === wanted;
  return [...matches]
    .flatMap(([name, nodes]) => [...nodes].map((node) => ({ name, node })))
    .sort((a, b) => isWhole(b) - isWhole(a));
}

class Search {
  input = find("#search");
  list = find("#matches");
  matches = [];

  constructor(view) {
    this.view = view;
    this.input.oninput = this.input.onfocus = () => this.update();
    this.input.onblur = () => (this.list.hidden = true);
    this.input.onkeydown = (event) => this.pressKey(event);
    // So that the field keeps the focus, and the list stays until the click.
    this.list.onpointerdown = (event) => event.preventDefault();
  }

  pressKey(event) {
    const move = { ArrowDown: 1, ArrowUp: -1, Enter: event.shiftKey ? -1 : 1 }[event.key];
    const count = this.matches.length;
    if (!move || count === 0) return;
    event.preventDefault();
    this.go(this.current < 0 && move < 0 ? count - 1 : (this.current + move + count) % count);
  }

  go(index) {
    this.current = index;
    const row = this.list.querySelectorAll("button")[index];
    choose(this.list, row);
    row?.scrollIntoView({ block: "nearest" });
    this.view.reveal(this.matches[index].node, this.matches[index].step);
  }

  mark() {
    const { graph, drawing } = this.view;
    const matches = this.input.value ? findNodes(graph, this.input.value) : [];
    drawing.markNodes("found", matches.map(({ node }) => node));
    return matches;
  }

  async update() {
    const MOST_ROWS = 100;
    const query = this.input.value;
    let step = this.view.step;
    let matches = this.mark();
    let note = counted(matches.length, "result");
    if (query && matches.length === 0) {
      step = steps[0];
      matches = findNodes(await step.graph(), query);
      if (query !== this.input.value) return;
      note = matches.length > 0 ? "Optimized away. In the graph as imported:"
                                : "No node has such a name";
    }
    this.matches = matches.map((match) => ({...match, step }));
    this.current = -1;
    const row = ({ name, node }, index) => {
      const onclick = () => {
        this.go(index);
        this.input.blur();
      };
      const where = html("small", { class: "dot", style: tinted(node.device) }, titleOf(node));
      return html("button", { onclick }, html("span", {}, name), where);
    };
    setChildren(this.list, html("p", {}, note), matches.slice(0, MOST_ROWS).map(row));
    this.list.hidden = !query || document.activeElement !== this.input;
  }
}
