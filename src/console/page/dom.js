// Builds the page from nodes. Nothing is ever parsed as markup.

/** Controls, and marks that hide or reorder text. */
const UNSEEN = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** @param {string} text @returns {string} */
export function visible(text) {
  return text.replace(UNSEEN, (mark) => `\\u{${mark.codePointAt(0)?.toString(16)}}`);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string | null)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children) {
    if (child !== null) element.append(typeof child === "string" ? visible(child) : child);
  }
  return element;
}

/**
 * @template {HTMLElement} Kind
 * @param {string} selector
 * @param {new () => Kind} kind
 * @returns {Kind}
 */
export function find(selector, kind) {
  const element = document.querySelector(selector);
  if (!(element instanceof kind)) throw new Error(`the page lacks ${selector}`);
  return element;
}

/** @param {string} id @returns {HTMLElement} */
export function byId(id) {
  return find(`#${id}`, HTMLElement);
}

/** Leaves equal text alone, which a screen reader would say again.
 * @param {string} id @param {string} text @returns {void} */
export function setText(id, text) {
  if (byId(id).textContent !== visible(text)) byId(id).textContent = visible(text);
}

/**
 * Makes a list show the items. A child whose key stays is not touched, so it keeps the focus.
 * @template Item
 * @param {HTMLElement} list
 * @param {Item[]} items
 * @param {(item: Item) => string} keyOf
 * @param {(item: Item) => HTMLElement} build
 * @returns {void}
 */
export function fill(list, items, keyOf, build) {
  const keys = new Set(items.map(keyOf));
  for (const child of [...list.children]) {
    if (!keys.has(child.getAttribute("data-key") ?? "")) child.remove();
  }
  const kept = new Map([...list.children].map((child) => [child.getAttribute("data-key"), child]));
  let next = list.firstElementChild;
  for (const item of items) {
    const child = kept.get(keyOf(item)) ?? build(item);
    child.setAttribute("data-key", keyOf(item));
    if (child === next) next = next.nextElementSibling;
    else list.insertBefore(child, next);
  }
}

let toastTimer = 0;

/** @param {string} text @returns {void} */
export function toast(text) {
  setText("toast", text);
  window.clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => setText("toast", ""), 3000 + 50 * text.length);
}
