// Which columns of a table fit side by side, on a phone and on a sheet of paper.
import { range } from "./data.js";
import { written } from "./format.js";

/** @import { Line, Table } from "./table.js" */

// Asked for while drawing, it would have the page laid out again each time.
let pageWidth = document.documentElement.clientWidth;
addEventListener("resize", () => (pageWidth = document.documentElement.clientWidth));

/**
 * Those after the leading ones that have a value, in blocks that fit, so that none is ever clipped.
 * @type {(spec: Table, lines: Line[]) => number[][]}
 */
export function fittedColumns(spec, lines) {
  const { columns, leading = 1, isShaded } = spec;
  const rest = range(leading, columns.length - 1).filter((n) =>
    lines.some((line) => line.cells[n] != null),
  );
  const room = range(0, leading - 1).reduce(
    (left, n) => left - widthInDigits(spec, lines, n),
    roomInDigits(isShaded),
  );
  /** @type {number[][]} */
  const split = [[]];
  let used = 0;
  for (const n of rest) {
    const width = widthInDigits(spec, lines, n);
    if (used && used + width > room) {
      split.push([]);
      used = 0;
    }
    split[split.length - 1].push(n);
    used += width;
  }
  return split;
}

/**
 * How many digits fit across a table, on this screen and on A4. It follows report.css.
 * @type {(isShaded?: boolean) => number}
 */
export function roomInDigits(isShaded) {
  if (pageWidth <= 700) return Math.floor((pageWidth - 42) / (isShaded ? 6.7 : 7.6));
  const [digit, onPaper] = isShaded ? [7.6, 112] : [9.4, 84];
  return Math.floor(Math.min((pageWidth - 90) / digit, onPaper));
}

/**
 * The least that a column needs, with its padding. Text wraps.
 * @type {(spec: Table, lines: Line[], n: number) => number}
 */
function widthInDigits({ columns, isShaded }, lines, n) {
  const [name, kind] = columns[n];
  if (kind === "text") return 10;
  const ofHeading = Math.max(...name.split(" ").map((word) => word.length));
  const longest = lines.reduce(
    (most, line) =>
      Math.max(most, written(kind, line.cells[n]).length + Number(line.doubtful?.[n] ?? 0)),
    0,
  );
  return Math.max(longest, ofHeading) + (isShaded && kind === "rate" ? 0.5 : 0.8);
}
