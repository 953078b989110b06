// Figures saved as CSV, with the same guard against formulas as `ebbline export`.
import { html } from "./dom.js";
import { written } from "./format.js";

/** @import { Kind } from "./format.js" */
/** @typedef {[name: string, kind: Kind]} Column */
/** @typedef {{columns: Column[], rows: unknown[][]}} Sheet */

const FORMULA = /^\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|^[\t\r\n]/;
const PLAIN_NUMBER = /^[+-]?\d+(\.\d+)?$/;

/** @type {(kind: Kind, value: unknown) => string} */
function field(kind, value) {
  if (value == null) return "";
  if (kind === "day") return written(kind, value);
  if (typeof value === "number") return String(Number(value.toFixed(kind === "money" ? 4 : 8)));
  const text = String(value);
  const tame = FORMULA.test(text) && !PLAIN_NUMBER.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(tame) ? `"${tame.replaceAll('"', '""')}"` : tame;
}

/** @type {(name: string, sheet: Sheet) => void} */
export function saveCsv(name, { columns, rows }) {
  const lines = [
    columns.map(([title]) => field("text", title)),
    ...rows.map((row) => row.map((value, n) => field(columns[n][1], value))),
  ];
  // The mark in front tells Excel that this is UTF-8.
  const file = new Blob(["\ufeff", ...lines.map((line) => `${line.join(",")}\n`)], {
    type: "text/csv",
  });
  html("a", { href: URL.createObjectURL(file), download: `${name}.csv` }).click();
}
