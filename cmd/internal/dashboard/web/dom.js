// Builds and updates the page. Strings only ever become text nodes and attribute values.

import { visible } from "./format.js";

const nodes = (children) =>
  children.flat(Infinity)
    .filter((child) => child !== false && child != null && child !== "")
    .map((child) => (child instanceof Node ? child : new Text(visible(String(child)))));

// h makes an element from "tag.class.class", optional attributes, and children.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length > 0) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) {
      if (value !== false) element.setAttribute(name, value);
    }
  }
  for (const node of nodes(children)) element.append(node);
  return element;
}

// show gives parent these children, reusing those it has, so that focus,
// selection and scrolling outlast a refresh. data-key tells rows apart.
export function show(parent, ...children) {
  const keyed = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  let old = parent.firstChild;
  for (const fresh of nodes(children)) {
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
  show(node, [...fresh.childNodes]);
}

// onAction calls actions[name] when a button with that data-action is pressed.
export function onAction(root, signal, actions) {
  root.addEventListener("click", (event) => actions[event.target.closest("[data-action]")?.dataset.action]?.(), { signal });
}

export const button = (action, label, kind = "plain") => h(`button.${kind}`, { type: "button", "data-action": action }, label);

export const badge = (state) => h("span.badge", { "data-state": state }, state);

export const bar = (fraction, kind, label) => h(`progress.${kind}`, { max: 1, value: fraction, "aria-label": label });

export const card = (title, aside, ...body) =>
  h("section.card", { "data-key": title }, h("header", h("h2", title), h("span.muted", aside)), body);

// table takes columns as [heading, cell of a row, optional classes].
export function table(columns, rows, keyOf) {
  const cell = (tag, classes) => (classes ? `${tag}.${classes}` : tag);
  return h("div.scroll", h("table",
    h("thead", h("tr", columns.map(([heading, , classes]) => h(cell("th", classes), { scope: "col" }, heading)))),
    h("tbody", rows.map((row) =>
      h("tr", { "data-key": keyOf(row) }, columns.map(([, of, classes]) => h(cell("td", classes), of(row))))))));
}

export const facts = (pairs) => h("dl", pairs.filter(Boolean).map(([name, value]) => [h("dt", name), h("dd", value)]));
