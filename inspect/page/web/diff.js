// The difference between two graphs, line by line. Values are numbered afresh in each dump, so
// lines are matched without their names. A line has changed if it reads another value than before.

/** Pairs of indices: a longest common subsequence. */
function commonByTable(a, b) {
  const stride = b.length + 1;
  const lengths = new Uint16Array((a.length + 1) * stride);
  for (let i = a.length - 1; i >= 0; --i) {
    for (let j = b.length - 1, at = i * stride + j; j >= 0; --j, --at) {
      lengths[at] = a[i] === b[j] ? lengths[at + stride + 1] + 1
                                  : Math.max(lengths[at + stride], lengths[at + 1]);
    }
  }
  const pairs = [];
  for (let i = 0, j = 0; i < a.length && j < b.length;) {
    if (a[i] === b[j])
      pairs.push([i++, j++]);
    else if (lengths[(i + 1) * stride + j] >= lengths[i * stride + j + 1])
      ++i;
    else
      ++j;
  }
  return pairs;
}

/** The longest run of pairs that rises in both indices, among pairs that rise in the first. */
function longestRising(pairs) {
  const tails = [];
  for (const pair of pairs) {
    let low = 0;
    for (let high = tails.length; low < high;) {
      const middle = (low + high) >> 1;
      if (tails[middle].pair[1] < pair[1])
        low = middle + 1;
      else
        high = middle;
    }
    tails[low] = { pair, before: tails[low - 1] };
  }
  const run = [];
  for (let link = tails.at(-1); link; link = link.before) run.push(link.pair);
  return run.reverse();
}

/** Patience diff: pairs the keys that occur once on each side, or else equal keys in order. */
function commonByPatience(a, b) {
  const [inA, inB] = [new Map(), new Map()];
  a.forEach((key, i) => addTo(inA, key, i));
  b.forEach((key, j) => addTo(inB, key, j));
  const shared =
    [...inA].filter(([key]) => inB.has(key)).map(([key, here]) => [here, inB.get(key)]);
  const unique = shared.filter(([here, there]) => here.length === 1 && there.length === 1);
  const pairs = (unique.length > 0 ? unique : shared)
                  .flatMap(
                    ([here, there]) => here.slice(0, there.length).map((i, k) => [i, there[k]]),
                  );
  return longestRising(pairs.sort(([i], [j]) => i - j));
}

/** Makes items each other's `partner`: by their first `keys`, and between those by the next. */
function pairUp(before, after) {
  const LARGEST_TABLE = 250000;
  const work = [[before, after, 0]];
  while (work.length > 0) {
    const [a, b, level] = work.pop();
    if (a.length === 0 || b.length === 0 || level === a[0].keys.length) continue;
    const isSmall = a.length * b.length <= LARGEST_TABLE;
    const keysOf = (items) => items.map(({ keys }) => keys[level]);
    const pairs = (isSmall ? commonByTable : commonByPatience)(keysOf(a), keysOf(b));
    const next = isSmall || pairs.length === 0 ? level + 1 : level;
    let [lastI, lastJ] = [-1, -1];
    for (const [i, j] of [...pairs, [a.length, b.length]]) {
      work.push([a.slice(lastI + 1, i), b.slice(lastJ + 1, j), next]);
      if (i < a.length) [a[i].partner, b[j].partner] = [b[j], a[i]];
      [lastI, lastJ] = [i, j];
    }
  }
}

const behind = (value) => value.alias ?? value;

/** `numbers` gives equal texts one number, which is quicker to compare. */
function keyLines(lines, numbers) {
  const numberOf = (key) => numbers.get(key) ?? numbers.set(key, numbers.size).get(key);
  const values = new Map();
  const walls = [];
  return lines.map((line, index) => {
    const { text, op, results, operands, parameters, opensRegion, sources } = line;
    const said = [...results, ...parameters].map(({ type, port, device }) => [type, port, device]);
    const ports = operands.map(({ port }) => port);
    const shape =
      numberOf(op ? JSON.stringify([op, said, ports, line.attributes, line.notes, sources]) : text);
    const used = operands.map(({ name }) => behind(values.get(name)));
    const defined =
      [...results, ...parameters].map(({ name }) => values.set(name, { shape }).get(name));
    // A value stays the same one when it passes the wall of a cluster, a fusion or a composite.
    if (op === "yield") walls.pop().forEach((value, i) => (value.alias = used[i]));
    if (opensRegion) {
      const isWall = !isControlFlow(line);
      if (isWall) defined.slice(results.length).forEach((value, i) => (value.alias = used[i]));
      walls.push(isWall ? defined.slice(0, results.length) : []);
    }
    const context = numberOf([shape, ...used.map((value) => value.shape)].join());
    const keys = [context, shape, numberOf(`${op} ${sources[0]}`)];
    return { text, number: index + 1, shape, defined, used, values, keys };
  });
}

function link(before, after) {
  if (before && after && !before.partner && !after.partner)
    [before.partner, after.partner] = [after, before];
}

/** Rows with a line `before`, a line `after`, or both, in which case it may be the `same`. */
function diffGraphs(oldLines, newLines) {
  const numbers = new Map();
  const [before, after] = [keyLines(oldLines, numbers), keyLines(newLines, numbers)];
  pairUp(before, after);
  const rows = [];
  for (let i = 0, j = 0; i < before.length || j < after.length;) {
    const [old, now] = [before[i], after[j]];
    if (old && !old.partner)
      rows.push({ before: before[i++] });
    else if (!now.partner)
      rows.push({ after: after[j++] });
    else {
      old.defined.forEach((value, k) => link(value, now.defined[k]));
      // A value whose line was replaced has a new name, which is no change to those that read it.
      old.used.forEach((value, k) => link(value, now.used[k]));
      const same =
        old.shape === now.shape && old.used.every(({ partner }, k) => partner === now.used[k]);
      rows.push({ before: before[i++], after: after[j++], same });
    }
  }
  return rows;
}

/** The tokens of both lines of a changed row. Those without a `partner` are what changed. */
function diffTokens({ before, after }) {
  const keyed = (line, identify) => tokensOf(line.text).map((token) => {
    const value = token.kind === "value" && line.values.get(token.text);
    return {...token, keys: [value ? identify(behind(value)) : token.text.trim()] };
  });
  const tokens = [keyed(before, (value) => value.partner ?? value), keyed(after, (value) => value)];
  pairUp(...tokens);
  return tokens;
}
