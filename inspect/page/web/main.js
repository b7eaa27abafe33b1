// The header, and the choice among the three views.

function drawSummary(graph) {
  const count = (op) => graph.nodes.filter((node) => node.op === op && !node.runsOnce);
  const transfers = count("transfer").filter(({ results }) => !results[0].isConstant);
  const kernels =
    kernelsIn(graph.nodes).filter((node) => !ancestorsOf(node).some(({ runsOnce }) => runsOnce));
  const parts = [
    [
      new Set(graph.nodes.flatMap(({ op, sources }) => (op === "constant" ? [] : sources))).size,
      "source node"
    ],
    [count("cluster").length, "cluster"],
    [kernels.length, "kernel"],
    [transfers.length, "transfer"],
  ];
  return parts.filter(([number]) => number > 0).map((part) => counted(...part)).join("  ·  ");
}

function showView(name) {
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== name;
  choose(find("header nav"), find(`[data-view=${name}]`));
  otherViews[name]?.();
}

find("#failure").textContent = dump.failure;
find("#failure").hidden = !dump.failure;
find("#earlier").hidden = dump.earlierPages.length === 0;
setChildren(
  find("#earlier .popup"),
  dump.earlierPages.sort((a, b) => parseInt(b, 10) - parseInt(a, 10))
    .map((name) => html("a", { href: encodeURIComponent(name) }, name)),
);

const graphView = new GraphView(await lastStep.graph());
const otherViews = {
  passes: once(() => new PassesView(graphView)),
  code: once(() => new CodeView(graphView)),
};
find("#summary").textContent = drawSummary(graphView.lastGraph);
for (const tab of find("header nav").children) tab.onclick = () => showView(tab.dataset.view);
document.onkeyup = ({ key }) => key === "/" && find("#search").focus();
showView("graph");
await graphView.showStep(lastStep);
find("#canvas").focus();
