// Coloured listings. One set of rules serves the graph IR, the loop IR, LLVM IR, assembly and PTX.

const STRING = /"[^"\\]*(?:\\.[^"\\]*)*"/;
const TOKEN = new RegExp(
  [
    String.raw`(?<comment>(?<=^|\s)(?:[#;](?=\s|$)|//).*)`,
    String.raw`(?<string>${STRING.source})`,
    String.raw`(?<value>(?<![\w")])%(?:[\w.]+|${STRING.source}))`,
    String.raw`(?<number>[$#]?-?\d[\w.]*(?:(?<=e)[+-]\d+)?)`,
    String.raw`(?<type>(?:(?:[iuf]|bf)\d\w*|bool|string|ptr|half|float|double|void)(?![\w.]))`,
    String.raw`(?<word>[\w.$]+)`,
    String.raw`(?<other>\s+|[^])`,
  ].join("|"),
  "gu",
);

function tokensOf(line) {
  let hasOp = false;
  return Array.from(line.matchAll(TOKEN), ({ 0: text, groups }) => {
    let kind = Object.keys(groups).find((name) => groups[name] !== undefined);
    if (kind === "word" && !hasOp) [kind, hasOp] = ["op", true];
    return { text, kind };
  });
}

function drawToken({ text, kind }) {
  if (kind === "other" || kind === "word") return text;
  const isLongConstant = kind === "string" && /^"[0-9a-f]{64,}"$/.test(text);
  return html("span", { class: `t-${kind}` }, isLongConstant ? `${text.slice(0, 33)}…"` : text);
}

const codeLine = (number, parts, className) => html(
  "div", { class: `line ${className ?? ""}` }, html("i", {}, `${number ?? ""}`),
  html("code", {}, parts));

function drawListing(lines, firstNumber = 1) {
  return lazyList(
    "plain", lines, (line, i) => codeLine(firstNumber + i, tokensOf(line).map(drawToken)));
}

const LANGUAGES = {
  kir: "Loop IR",
  ll: "LLVM IR",
  s: "Assembly",
  ptx: "PTX"
};
let preferredTab = 0;

/** Tabs for the listings of a function, and last for the node's own lines in its graph. */
function drawCodeTabs(functionName, node, graph, step) {
  const tabs = (listings.get(functionName) ?? []).map((file) => ({
    title: LANGUAGES[file.kind],
    file,
    read: async () => (await file.text()).trimEnd().split("\n"),
  }));
  const hasCode = tabs.length > 0;
  if (node) {
    const lines = graph.lines.slice(node.firstLine, node.lastLine + 1);
    const indent = lines[0].search(/\S/);
    const read = () => lines.map((line) => line.slice(indent));
    tabs.push({ title: "Graph IR", file: step, read, firstNumber: node.firstLine + 1 });
  }
  const bar = html("nav", { role: "tablist" });
  const link = html("a");
  const body = html("div", { class: "pane" });
  let current;
  const open = async (index) => {
    const { file, read, firstNumber } = tabs[(current = index)];
    choose(bar, bar.children[index]);
    fill(link, { href: encodeURIComponent(file.name) }, []).textContent = file.name;
    const lines = await read();
    const listing = drawListing(lines, firstNumber);
    // A kernel that many nodes share has a line for each of them, which would fill the screen.
    const skipped = lines.findIndex((line) => !/^\S+ from\(/.test(line)) - 3;
    if (current !== index) return;
    body.replaceChildren(listing);
    listing.scrollTop = (listing.scrollHeight * skipped) / lines.length;
  };
  tabs.forEach(({ title }, index) => {
    const onclick = () => {
      if (hasCode) preferredTab = index;
      open(index);
    };
    bar.append(html("button", { role: "tab", onclick }, title));
  });
  open(Math.min(preferredTab, tabs.length - 1));
  return html("div", { class: "tabs" }, html("div", { class: "bar" }, bar, link), body);
}
