// Tables that fold, and that can be saved whole.
import { saveCsv } from "./csv.js";
import { range } from "./data.js";
import { button, html, remark } from "./dom.js";
import { fittedColumns } from "./fitting.js";
import { capital, counted, written } from "./format.js";

/** @import { Column, Sheet } from "./csv.js" */

/**
 * @typedef {object} Line
 * @property {unknown[]} cells
 * @property {boolean[]} [doubtful] Which cells get a star.
 * @property {string} [flag] A word on why it is unusual. Such a line is always shown.
 * @property {string} [href]
 */
/**
 * @typedef {object} Table
 * @property {string} id Also the name of its file.
 * @property {Column[]} columns
 * @property {Line[]} lines
 * @property {number} [leading] How many columns each block repeats, if it must be split.
 * @property {number} [shown] How many lines it starts with; the last ones, if negative.
 * @property {boolean} [isShaded] Its rates are coloured by size.
 * @property {string} [doubt] What a star means.
 * @property {Sheet} [sheet] What is saved, if that is more than is shown.
 */

/** What the reader has unfolded stays so when a filter changes. @type {Set<string>} */
const unfolded = new Set();

/** @type {(id: string) => unknown} */
const foldOrUnfold = (id) => (unfolded.has(id) ? unfolded.delete(id) : unfolded.add(id));

/** @type {(spec: Table) => HTMLElement} */
export function table(spec) {
  const { id, lines, shown = 10 } = spec;
  if (!lines.length) return remark("Nothing matches these filters.");
  const few = lines.filter(
    (line, n) => line.flag || (shown < 0 ? n >= lines.length + shown : n < shown),
  );
  const visible = unfolded.has(id) ? lines : few;
  const isFolded = visible.length < lines.length;
  const toggle = () => {
    foldOrUnfold(id);
    node.replaceWith(table(spec));
  };
  const node = html(
    "div",
    { id, class: spec.isShaded ? "table shaded" : "table" },
    ...blocks(spec, visible),
    html(
      "footer",
      {},
      visible.some((line) => line.doubtful?.includes(true)) &&
        html("span", {}, `* ${capital(spec.doubt ?? "")}`),
      isFolded &&
        html(
          "span",
          {},
          `${shown < 0 ? "The latest " : ""}${visible.length} of ${counted(lines.length, "row")}.`,
        ),
      few.length < lines.length && button(isFolded ? "Show all" : "Show fewer", toggle),
      saveButton(spec),
    ),
  );
  return node;
}

/** A chart's figures, a click away. @type {(spec: Table) => HTMLElement} */
export function figures(spec) {
  const { id } = spec;
  const holder = html("div", { id });
  const draw = () => {
    const isOpen = unfolded.has(id);
    const toggle = button(isOpen ? "Hide figures" : "Show figures", () => {
      foldOrUnfold(id);
      draw();
    });
    holder.replaceChildren(
      html("footer", {}, toggle, saveButton(spec)),
      ...(isOpen ? [html("div", { class: "table" }, ...blocks(spec, spec.lines))] : []),
    );
  };
  draw();
  return holder;
}

/** @type {(spec: Table) => HTMLElement} */
function saveButton({ id, columns, lines, doubt, sheet }) {
  const noteOf = (/** @type {Line} */ line) =>
    line.flag ?? (line.doubtful?.includes(true) ? doubt : null);
  return button("Save CSV", () =>
    saveCsv(
      id,
      sheet ?? {
        columns: [...columns, ["Note", "text"]],
        rows: lines.map((line) => [...line.cells, noteOf(line)]),
      },
    ),
  );
}

/** @type {(spec: Table, lines: Line[]) => HTMLElement[]} */
function blocks(spec, lines) {
  const { columns, leading = 1, isShaded } = spec;
  const split = fittedColumns(spec, lines);
  const rest = split.flat();
  const top = lines.reduce(
    (largest, line) => Math.max(largest, ...rest.map((n) => Number(line.cells[n] ?? 0))),
    0,
  );
  return split.map((own, block) => {
    const chosen = [...range(0, leading - 1), ...own];
    const filledLines = lines.filter((line) => !block || own.some((n) => line.cells[n] != null));
    return html(
      "table",
      { style: isShaded ? `max-width: ${340 + 150 * own.length}px` : undefined },
      html(
        "thead",
        {},
        html(
          "tr",
          {},
          ...chosen.map((n) => html("th", { class: columns[n][1], scope: "col" }, columns[n][0])),
        ),
      ),
      html(
        "tbody",
        {},
        ...filledLines.map((line) =>
          html(
            "tr",
            { class: line.flag && "unusual" },
            ...chosen.map((n) => tableCell(spec, line, n, top)),
          ),
        ),
      ),
    );
  });
}

/** @type {(spec: Table, line: Line, n: number, top: number) => HTMLElement} */
function tableCell({ columns, isShaded }, line, n, top) {
  const [kind, value] = [columns[n][1], line.cells[n]];
  const isDoubtful = value != null && line.doubtful?.[n];
  const isHeat = isShaded && kind === "rate";
  const text = isHeat && value == null ? "" : written(kind, value) + (isDoubtful ? "*" : "");
  const style =
    isHeat && value != null && !isDoubtful ? `--heat: ${Number(value) / (top || 1)}` : undefined;
  return html(
    "td",
    { class: isDoubtful ? `${kind} doubtful` : kind, style },
    !n && line.href ? html("a", { href: line.href }, text) : text,
    !n && line.flag && html("mark", {}, line.flag),
  );
}
