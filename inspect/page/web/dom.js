// Making elements. Text only ever enters the page as text nodes, never as markup.

const find = (selector) => document.querySelector(selector);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on"))
      element[name] = value;
    else if (value !== undefined)
      element.setAttribute(name, value);
  }
  for (const child of children.flat())
    if (child) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const setChildren = (parent, ...children) => {
  parent.replaceChildren();
  fill(parent, {}, children);
};

/** Marks one of the children of `parent` as the current one. */
function choose(parent, chosen) {
  for (const child of parent.children) child.setAttribute("aria-selected", child === chosen);
}

const counted = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

const largest = (items, measure) => items.reduce((most, item) => Math.max(most, measure(item)), 0);

function addTo(map, key, item) {
  if (map.has(key))
    map.get(key).push(item);
  else
    map.set(key, [item]);
}

/** A scrolling list that makes each row only when it comes near the screen. */
function lazyList(className, rows, makeRow) {
  const ROWS_AT_ONCE = 100;
  const list = html("div", { class: `listing ${className}`, tabindex: 0 });
  const starts = new Map();
  const reveal = (chunk) => {
    const start = starts.get(chunk);
    observer.unobserve(chunk);
    chunk.style.height = "";
    setChildren(
      chunk, rows.slice(start, start + ROWS_AT_ONCE).map((row, i) => makeRow(row, start + i)));
  };
  const observer = new IntersectionObserver(
    (entries) => entries.forEach((entry) => entry.isIntersecting && reveal(entry.target)),
    { root: list, rootMargin: "800px" },
  );
  for (let start = 0; start < rows.length; start += ROWS_AT_ONCE) {
    const count = Math.min(ROWS_AT_ONCE, rows.length - start);
    const chunk = list.appendChild(html("div", { style: `height: calc(${count} * var(--row))` }));
    starts.set(chunk, start);
    if (start === 0)
      reveal(chunk);
    else
      observer.observe(chunk);
  }
  return list;
}
