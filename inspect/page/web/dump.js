// What page.cpp stored in the page. Each text is unpacked when it is first needed.

const dump = JSON.parse(find("#dump").textContent);

function once(make) {
  let made;
  return () => (made ??= make());
}

function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).text();
}

const files = dump.files.map(({ name, packed }) => {
  const [, stem, kind] = /^\d+-(.*)\.(\w+)$/.exec(name);
  const unpacked = once(() => unpack(packed));
  const lines = async () => readLines(JSON.parse(await unpacked()));
  const graphText = async () => (await lines()).map((line) => `${line.text}\n`).join("");
  const text = kind === "bir" ? once(graphText) : unpacked;
  return { name, stem, kind, text, lines };
});

/** The graph as it was imported, and after each pass that changed it. */
const steps = files.filter(({ kind }) => kind === "bir");
const lastStep = steps.at(-1);
for (const step of steps) {
  step.graph = once(async () => {
    const graph = readGraph(await step.lines());
    if (step === lastStep && dump.functions) addCode(graph);
    return graph;
  });
}

/** The files of each kernel and entry function, by its name. */
const listings = new Map();
for (const file of files)
  if (file.kind !== "bir") addTo(listings, file.stem, file);

function addCode(graph) {
  const callers = graph.nodes.filter(({ op }) => op === "cluster" || op === "fusion");
  callers.forEach((node, i) => (node.code = dump.functions[i]));
  for (const node of graph.nodes) {
    const isWork = !node.body && !["constant", "transfer", "input", "output"].includes(node.op);
    const isInCluster = ancestorsOf(node).some(({ op }) => op === "cluster");
    node.isInterpreted = node.code?.failure ? node.op === "fusion" : isWork && !isInCluster;
  }
}

function colourOf(device) {
  if (device === "cpu") return dump.cpuColour;
  if (!device?.startsWith("cuda")) return "#64748b";
  return dump.gpuColours[Number(device.split(":")[1] ?? 0) % dump.gpuColours.length];
}

const tinted = (device) => `--device: ${colourOf(device)}`;

/** Where a value is. Constants and inputs are on the host. */
function deviceOf({ node, index }) {
  if (node.op === "constant") return "cpu";
  const isPassedOn = isControlFlow(node);
  const yielded = isPassedOn && node.yields[node.op === "while" ? index + 1 : index][0];
  return (isPassedOn ? deviceOf(yielded) : node.device) ?? "cpu";
}

function titleOf(node) {
  if (node.op === "transfer") return `${deviceOf(node.operands[0])} → ${node.device ?? "cpu"}`;
  if (node.op === "cluster") return `${node.device} cluster${node.runsOnce ? ", at load" : ""}`;
  return node.code?.name ?? node.port ?? node.op;
}

const stepTitle = (step) => (step === steps[0] ? "As imported" : `After ${step.stem}`);

const kernelsIn = (nodes) => nodes.filter((node) => kernelAround(node) === node);
