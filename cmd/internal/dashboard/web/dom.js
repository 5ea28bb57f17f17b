// Builds and updates the page. Strings only ever become text nodes and attribute values.

import { stateName, visible } from "./format.js";

const nodes = (children) =>
  children.flat(Infinity)
    .filter((child) => child !== false && child != null && child !== "")
    .map((child) => (child instanceof Node ? child : new Text(visible(String(child)))));

const svgTags = ["svg", "g", "path", "rect", "title"];

// h makes an element from "tag.class.class", optional attributes, and children.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = svgTags.includes(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length > 0) element.setAttribute("class", classes.join(" "));
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (value !== false) element.setAttribute(name, value);
    }
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

// show gives parent these children, reusing those it has, so that focus, selection and
// scrolling outlast a refresh. data-key tells rows apart. If the element that has the
// focus goes, as a button may once it is pressed, the focus moves to what was around it.
export function show(parent, ...children) {
  const heirs = [];
  for (let heir = document.activeElement; heir; heir = heir.parentElement?.closest("[tabindex]")) heirs.push(heir);
  patch(parent, nodes(children));
  if (document.activeElement !== heirs[0]) heirs.find((heir) => heir.isConnected)?.focus({ preventScroll: true });
}

function patch(parent, children) {
  const keyed = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  // Rows that have gone are removed first, so that those after them needn't move.
  const wanted = new Set(children.map((child) => child.dataset?.key));
  for (const [key, child] of keyed) if (key && !wanted.has(key)) child.remove();
  let old = parent.firstChild;
  for (const fresh of children) {
    const key = fresh.dataset?.key;
    const match = key ? keyed.get(key) : old;
    if (match?.nodeName !== fresh.nodeName || match.dataset?.key !== key) {
      parent.insertBefore(fresh, old);
      continue;
    }
    if (match === old) old = old.nextSibling;
    else parent.insertBefore(match, old);
    update(match, fresh);
  }
  while (old) {
    const stale = old;
    old = old.nextSibling;
    stale.remove();
  }
}

function update(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node instanceof Text) {
    node.data = fresh.data;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) node.setAttribute(name, value);
  patch(node, [...fresh.childNodes]);
  if (node instanceof HTMLOptionElement) node.selected = fresh.hasAttribute("selected");
}

// onAction calls actions[name] when an element with that data-action is pressed, and passes it the element's data.
export function onAction(root, signal, actions) {
  root.addEventListener("click", (event) => {
    const data = event.target.closest("[data-action]")?.dataset;
    actions[data?.action]?.(data);
  }, { signal });
}

export const button = (action, label, kind = "plain") => h(`button.${kind}`, { type: "button", "data-key": action, "data-action": action }, label);

export const searchBox = (label) => h("input", { type: "search", placeholder: label, "aria-label": label });

export const badge = (state, label = stateName(state)) => h("span.badge", { "data-state": state }, label);

// prose sets in code type the commands and flags that a message has between backticks. Any
// other backticks may be the user's own, as in a mapper's command line, and so they stay.
export const prose = (message) => message.split(/`((?:raftmr |aws |--)[^`\n]*)`/).map((part, i) => (i % 2 ? h("code", part) : part));

export const bar = (fraction, kind, label) => h(`progress.${kind}`, { max: 1, value: fraction, "aria-label": label });

export const card = (title, aside, ...body) =>
  h("section.card", { "data-key": title, tabindex: -1 }, h("header", h("h2", title), h("span.muted", aside)), body);

// table takes columns as [heading, cell of a row, optional classes].
export function table(columns, rows, keyOf) {
  const cell = (tag, classes) => (classes ? `${tag}.${classes}` : tag);
  return h("div.scroll", h("table",
    h("thead", h("tr", columns.map(([heading, , classes]) => h(cell("th", classes), { scope: "col" }, heading)))),
    h("tbody", rows.map((row) =>
      h("tr", { "data-key": keyOf(row) }, columns.map(([, of, classes]) => h(cell("td", classes), of(row))))))));
}

export const facts = (pairs) => h("dl", pairs.filter(Boolean).map(([name, value]) => [h("dt", name), h("dd", value)]));
