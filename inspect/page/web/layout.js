// Lays an acyclic graph out in layers, from top to bottom.
//
// An item has a `width` and a `height`, and may have a `pin` to the "top" or the "bottom". A net
// joins one end, `from`, to several, `to`; an end is an `item` and an `offset` from its middle.
// All readers of a net share one trunk, which has a vertex in each layer that it passes.

const LAYER_GAP = 26;
const ITEM_GAP = 22;
const TRUNK_GAP = 12;
/** Past this many vertices of trunks, the longest nets are drawn as stubs. */
const TRUNK_BUDGET = 20000;

/** Gives items, which come in an order in which they can run, an `x` (their middle) and a `y`. */
function layOut(items, nets) {
  rankItems(items, nets);
  const layers = makeLayers(items, nets);
  orderLayers(layers);
  const width = placeAcross(layers);
  const height = placeDown(layers);
  for (const net of nets) net.strokes = route(net, layers);
  return { width, height };
}

function rankItems(items, nets) {
  for (const item of items) Object.assign(item, { makers: [], readers: [], fanOut: 0 });
  for (const { from, to } of nets) {
    ++from.item.fanOut;
    for (const { item } of to) {
      item.makers.push(from.item);
      from.item.readers.push(item);
    }
  }
  const first = items.some(({ pin }) => pin === "top") ? 1 : 0;
  for (const item of items) {
    item.isLoose =
      !item.pin && item.makers.every((maker) => maker.isLoose && maker.readers.length === 1);
    item.depth = largest(item.makers, (maker) => maker.depth + 1);
    item.rank =
      item.pin === "top" ? 0 : Math.max(first, largest(item.makers, ({ rank }) => rank + 1));
  }
  const last = largest(items, ({ pin, rank }) => (pin === "bottom" ? rank : rank + 1));
  // An item sinks to its first reader if that shortens more edges than it lengthens, or if all that
  // is above it can follow.
  for (const item of items.toReversed()) {
    item.rest = largest(item.readers, (reader) => reader.rest + 1);
    if (item.pin === "bottom") item.rank = last;
    if (item.pin || item.fanOut === 0 || (!item.isLoose && item.makers.length >= item.fanOut))
      continue;
    item.rank = item.readers.reduce((rank, reader) => Math.min(rank, reader.rank - 1), last);
  }
}

function makeLayers(items, nets) {
  const link = (upper, upperOffset, lower, lowerOffset) => {
    const segment = { upper, upperOffset, lower, lowerOffset };
    upper.downs.push(segment);
    lower.ups.push(segment);
  };
  for (const item of items) Object.assign(item, { ups: [], downs: [] });
  const span = (net) => largest(net.to, ({ item }) => item.rank) - net.from.item.rank - 1;
  let budget = TRUNK_BUDGET;
  for (const net of nets.toSorted((a, b) => span(a) - span(b))) {
    const length = span(net) <= budget ? span(net) : 0;
    budget -= length;
    net.trunk = [net.from];
    for (let i = 0; i < length; ++i) {
      const { item, offset } = net.trunk[i];
      const
        vertex = { isTrunk: true, width: 0, height: 0, rank: item.rank + 1, ups: [], downs: [] };
      link(item, offset, vertex, 0);
      net.trunk.push({ item: vertex, offset: 0 });
    }
    for (const end of net.to) {
      const fork = forkOf(net, end);
      if (fork) link(fork.item, fork.offset, end.item, end.offset);
    }
  }
  // Depth first from the results, so that what belongs together starts side by side.
  const layers = Array.from({ length: largest(items, ({ rank }) => rank + 1) }, () => []);
  const seen = new Set();
  const stack = items.filter(({ downs }) => downs.length === 0).reverse();
  while (stack.length > 0) {
    const vertex = stack.pop();
    if (seen.has(vertex)) continue;
    seen.add(vertex);
    vertex.slot = layers[vertex.rank].push(vertex) - 1;
    for (const { upper } of vertex.ups.toReversed()) stack.push(upper);
  }
  return layers;
}

/** Where the edge to `end` leaves the trunk. */
const forkOf = (net, end) => net.trunk[end.item.rank - net.from.item.rank - 1];

const upperPlace = ({ upper, upperOffset }) => upper.slot + upperOffset / (upper.width + 1);
const lowerPlace = ({ lower, lowerOffset }) => lower.slot + lowerOffset / (lower.width + 1);
const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / numbers.length;

function countCrossings(layers) {
  let crossings = 0;
  for (const layer of layers) {
    const segments = layer.flatMap(({ downs }) => downs);
    segments.sort((a, b) => upperPlace(a) - upperPlace(b) || lowerPlace(a) - lowerPlace(b));
    // An insertion sort moves each segment past those that it crosses.
    const places = [];
    for (const place of segments.map(lowerPlace)) {
      let at = places.length;
      for (; at > 0 && places[at - 1] > place; --at, ++crossings) places[at] = places[at - 1];
      places[at] = place;
    }
  }
  return crossings;
}

/** Sweeps down and up, sorts each layer by where its neighbours are, and keeps the best order. */
function orderLayers(layers) {
  const SWEEPS = 8;
  const slots = () => layers.map((layer) => [...layer]);
  const number = (layer) => layer.forEach((vertex, slot) => (vertex.slot = slot));
  let best = { crossings: countCrossings(layers), order: slots() };
  for (let sweep = 0; sweep < SWEEPS && best.crossings > 0; ++sweep) {
    const isDownward = sweep % 2 === 0;
    for (const layer of isDownward ? layers : layers.toReversed()) {
      for (const vertex of layer)
        vertex.pull = mean(isDownward ? vertex.ups.map(upperPlace) : vertex.downs.map(lowerPlace));
      const pulled =
        layer.filter(({ pull }) => !Number.isNaN(pull)).sort((a, b) => a.pull - b.pull);
      let next = 0;
      layer.forEach(({ pull }, slot) => Number.isNaN(pull) || (layer[slot] = pulled[next++]));
      number(layer);
    }
    const crossings = countCrossings(layers);
    if (crossings < best.crossings) best = { crossings, order: slots() };
  }
  best.order.forEach((layer, rank) => number((layers[rank] = layer)));
}

/** What most deserves to be straight: the longest path, then trunks, then shorter paths. */
function straightness({ upper, lower }, longestPath) {
  if (upper.isTrunk && lower.isTrunk) return longestPath - 1;
  const offCentre = Math.abs(lower.slot - mean(upper.downs.map(lowerPlace))) +
    Math.abs(upper.slot - mean(lower.ups.map(upperPlace)));
  const path = upper.isTrunk || lower.isTrunk ? 0 : upper.depth + lower.rest + 1;
  return path - offCentre / (offCentre + 1);
}

/** Joins vertices into columns, which move as one and never cross. */
function makeColumns(layers) {
  const columns = [];
  const longestPath = largest(layers.flat(), ({ depth }) => depth ?? 0);
  for (const layer of layers) {
    const segments = layer.flatMap(({ ups }) => ups);
    const scored = segments.map((segment) => [straightness(segment, longestPath), segment]);
    const straight = [];
    for (const [, segment] of scored.sort(([a], [b]) => b - a)) {
      const { upper, lower } = segment;
      const isClear = (other) =>
        (other.upper.slot - upper.slot) * (other.lower.slot - lower.slot) > 0;
      if (!straight.every(isClear)) continue;
      straight.push(segment);
      lower.column = upper.column;
      lower.shift = upper.shift + segment.upperOffset - segment.lowerOffset;
    }
    for (const vertex of layer.filter(({ column }) => !column)) {
      vertex.column = { x: 0, lefts: [], rights: [], ties: [] };
      vertex.shift = 0;
      columns.push(vertex.column);
    }
  }
  return columns;
}

/** Records how far apart neighbours must be, and where each edge would like its ends. */
function relateColumns(layers) {
  for (const layer of layers) {
    layer.forEach((right, slot) => {
      for (const { upper, upperOffset, lowerOffset } of right.ups) {
        if (upper.column === right.column) continue;
        const distance = upper.shift + upperOffset - right.shift - lowerOffset;
        right.column.ties.push([upper.column, distance]);
        upper.column.ties.push([right.column, -distance]);
      }
      if (slot === 0) return;
      const left = layer[slot - 1];
      const gap = left.width > 0 && right.width > 0 ? ITEM_GAP : TRUNK_GAP;
      const distance = left.shift + (left.width + right.width) / 2 + gap - right.shift;
      right.column.lefts.push([left.column, distance]);
      left.column.rights.push([right.column, distance]);
    });
  }
}

function placeAcross(layers) {
  const ROUNDS = 30;
  const columns = makeColumns(layers);
  relateColumns(layers);
  const lowest = ({ lefts }) =>
    lefts.reduce((x, [left, by]) => Math.max(x, left.x + by), -Infinity);
  const highest = ({ rights }) =>
    rights.reduce((x, [right, by]) => Math.min(x, right.x - by), Infinity);
  for (const column of columns) column.waits = column.lefts.length;
  const order = columns.filter(({ waits }) => waits === 0);
  for (const column of order) {
    if (column.lefts.length > 0) column.x = lowest(column);
    for (const [right] of column.rights)
      if (--right.waits === 0) order.push(right);
  }
  order.reverse();
  for (const column of order)
    if (column.rights.length > 0) column.x = highest(column);
  for (let round = 0; round < ROUNDS; ++round) {
    for (const column of order.reverse()) {
      if (column.ties.length === 0) continue;
      const wish = mean(column.ties.map(([other, by]) => other.x + by));
      column.x = clamp(wish, lowest(column), highest(column));
    }
  }
  const vertices = layers.flat();
  for (const vertex of vertices) vertex.x = vertex.column.x + vertex.shift;
  const left = vertices.reduce((least, { x, width }) => Math.min(least, x - width / 2), Infinity);
  for (const vertex of vertices) vertex.x = Math.round(vertex.x - left);
  return largest(vertices, ({ x, width }) => x + width / 2);
}

function placeDown(layers) {
  let y = 0;
  for (const layer of layers) {
    // Edges that go far sideways need room to bend.
    const sideways = ({ upper, lower, upperOffset, lowerOffset }) =>
      Math.abs(upper.x + upperOffset - lower.x - lowerOffset);
    const reach = largest(layer, ({ ups }) => largest(ups, sideways));
    if (layer !== layers[0]) y += LAYER_GAP + Math.round(Math.min(reach / 16, 60));
    for (const vertex of layer) vertex.y = y;
    layer.bottom = y += largest(layer, ({ height }) => height);
  }
  return y;
}

/** Lines through points. One that has a `target` ends there. */
function route(net, layers) {
  const STUB = 16;
  const trunk = net.trunk.flatMap(
    ({ item, offset }) => [
      [item.x + offset, item.y + (item.pin ? 0 : item.height)],
      [item.x + offset, layers[item.rank].bottom],
  ]);
  const strokes = [{ points: trunk }];
  for (const end of net.to) {
    const { item } = end;
    const fork = forkOf(net, end);
    const fromX = fork ? fork.item.x + fork.offset : item.x + item.width;
    const room = item.gathers ? item.width / 2 - 16 : 0;
    const x = item.x + end.offset + Math.round(clamp((fromX - item.x) / 5, -room, room));
    const start = fork ? [fromX, layers[fork.item.rank].bottom] : [x, item.y - STUB];
    strokes.push({ points: [start, [x, item.y]], target: item, isStub: !fork });
  }
  return strokes;
}
