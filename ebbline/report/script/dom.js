// Every node is made here, and a string only ever becomes text, so no user's value is markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | undefined>} Attributes */
/** @typedef {{name: string, figure: string, lines: Child[], isChosen?: boolean}} Tile */

/** @type {<T extends Element>(node: T, attributes: Attributes, children: Child[]) => T} */
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined) node.setAttribute(name, String(value));
  }
  for (const child of children) if (child) node.append(child);
  return node;
}

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => HTMLElement} */
export const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(text: string, onclick: () => void) => HTMLElement} */
export const button = (text, onclick) =>
  Object.assign(html("button", { type: "button" }, text), { onclick });

export const remark = (/** @type {string} */ text) => html("p", { class: "remark" }, text);

/** @type {(id: string, title: string, scope: Child, ...children: Child[]) => HTMLElement} */
export const section = (id, title, scope, ...children) =>
  html("section", { id }, html("header", {}, html("h2", {}, title), scope), ...children);

/**
 * A heading and its content, which stay on one sheet.
 * @type {(title: string, ...children: Child[]) => HTMLElement}
 */
export const part = (title, ...children) =>
  html("div", { class: "part" }, html("h3", {}, title), ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const sideBySide = (...children) => html("div", { class: "side-by-side" }, ...children);

/** @type {(tiles: Tile[]) => HTMLElement} */
export const tiles = (tiles) =>
  html(
    "div",
    { class: "tiles" },
    ...tiles.map(({ name, figure, lines, isChosen }) =>
      html(
        "div",
        { class: isChosen ? "chosen" : undefined },
        html("p", {}, name),
        html("strong", {}, figure),
        ...lines.map((line) => line && html("p", {}, line)),
      ),
    ),
  );
