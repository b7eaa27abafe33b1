// What each pass did to the graph, side by side.

function drawDiffRow(row) {
  const { before, after, same } = row;
  if (same || !before || !after) {
    const side = (line, className) => line
      ? codeLine(line.number, tokensOf(line.text).map(drawToken), same ? "" : className)
      : codeLine(undefined, [], "absent");
    return html("div", { class: "pair" }, side(before, "removed"), side(after, "added"));
  }
  const draw = (token) => (token.partner ? drawToken(token) : html("mark", {}, drawToken(token)));
  const [old, now] = diffTokens(row);
  return html(
    "div",
    { class: "pair changed" },
    codeLine(before.number, old.map(draw), "removed"),
    codeLine(after.number, now.map(draw), "added"),
  );
}

/** Each long run of unchanged rows becomes one row that holds them as `folded`. */
function foldUnchanged(rows) {
  const CONTEXT = 3;
  const isNear = (i) =>
    rows.slice(Math.max(0, i - CONTEXT), i + CONTEXT + 1).some(({ same }) => !same);
  const shown = [];
  rows.forEach((row, i) => {
    if (isNear(i))
      shown.push(row);
    else if (shown.at(-1)?.folded)
      shown.at(-1).folded.push(row);
    else
      shown.push({ folded: [row] });
  });
  return shown.flatMap((row) => (row.folded?.length <= 2 ? row.folded : [row]));
}

function drawFold(rows) {
  const AT_ONCE = 200;
  const onclick = ({ currentTarget }) => {
    const rest = rows.length > AT_ONCE ? [drawFold(rows.slice(AT_ONCE))] : [];
    currentTarget.replaceWith(...rows.slice(0, AT_ONCE).map(drawDiffRow), ...rest);
  };
  return html("button", { class: "fold", onclick }, counted(rows.length, "unchanged line"));
}

function drawCounts(rows) {
  const count = (test, className, sign) => {
    const number = rows.filter(test).length;
    return number > 0 && html("b", { class: className }, sign + number.toLocaleString("en"));
  };
  return html(
    "small",
    { class: "counts", title: "Lines added, removed and changed" },
    count(({ before }) => !before, "plus", "+"),
    count(({ after }) => !after, "minus", "−"),
    count(({ before, after, same }) => before && after && !same, "other", "~"),
  );
}

class PassesView {
  index = find("#passes .index");
  sheet = find("#passes .sheet");

  constructor(graphView) {
    this.graphView = graphView;
    const entry = (step, i) => html(
      "button", { onclick: () => this.show(i) }, html("i", {}, `${i}`),
      html("span", {}, step.stem));
    setChildren(this.index, steps.map(entry));
    this.show(Math.min(1, steps.length - 1)).then(() => this.countChanges());
  }

  async rowsOf(i) {
    return diffGraphs(await steps[i - 1].lines(), await steps[i].lines());
  }

  /** One pass at a time, so that the page answers meanwhile. */
  async countChanges() {
    for (let i = 1; i < steps.length; ++i) {
      await new Promise((resume) => setTimeout(resume));
      this.index.children[i].append(drawCounts(await this.rowsOf(i)));
    }
  }

  async show(i) {
    const step = steps[(this.current = i)];
    choose(this.index, this.index.children[i]);
    const rows = i > 0 && (await this.rowsOf(i));
    const listing = rows ? lazyList(
                             "diff", foldUnchanged(rows),
                             (row) => (row.folded ? drawFold(row.folded) : drawDiffRow(row)))
                         : drawListing((await step.graph()).lines);
    if (this.current !== i) return;
    const draw = () => {
      showView("graph");
      this.graphView.showStep(step);
    };
    const fileLink = ({ name }) => html("a", { href: encodeURIComponent(name) }, name);
    setChildren(
      this.sheet,
      html(
        "div",
        { class: "heading" },
        html("h2", {}, i > 0 ? step.stem : stepTitle(step)),
        rows && drawCounts(rows),
        html("small", {}, rows && "Values that only got another number do not count as changed."),
        html("button", { onclick: draw }, "Draw this graph"),
        ),
      html("div", { class: "sides" }, steps.slice(Math.max(0, i - 1), i + 1).map(fileLink)),
      listing,
    );
  }
}
