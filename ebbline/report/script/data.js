// The figures, as page.py writes them. A view has its filters' values, and a list for each column.

/** @typedef {Record<string, any>} View */
/** @typedef {Record<string, any>} Row */
/** @typedef {{days: number, compared: number}} Window */
/** @typedef {{windows: Window[], breakdowns: View[], trends: View[], losses: Row[] | null}} Churn */
/** @typedef {{settling_days: number, curves: View[], triangles: View[]}} Retention */
/** @typedef {{name: string, of: string, period: string, about: string, triangles: View[]}} Cohorts */
/**
 * @typedef {object} Shop
 * @property {string} span
 * @property {"amount" | "quantity"} measure
 * @property {"amount" | "quantity"} ranked_by
 * @property {View[]} days
 * @property {View[]} segments
 * @property {{all: number, repeat: number} | null} customers
 * @property {View[] | null} best_sellers
 */
/**
 * @typedef {object} Figures Days are counted from 1970.
 * @property {number} first
 * @property {number} last
 * @property {{app?: string[], platform?: string[]}} choices
 * @property {Churn | null} churn
 * @property {Retention | null} retention
 * @property {View[] | null} activity
 * @property {Cohorts[]} cohorts
 * @property {Shop | null} shop
 * @property {number[]} lacking_an_app
 * @property {number[]} short_events
 * @property {number[]} short_orders
 */

export const ALL = "(all)";
export const UNKNOWN = "(unknown)";

/** @type {Figures} */
export const data = JSON.parse(document.getElementById("data")?.textContent ?? "");

/** The rows of every view that has these values. @type {(views: View[], wanted: View) => Row[]} */
export function rowsOf(views, wanted) {
  const values = Object.entries(wanted);
  return views
    .filter((view) => values.every(([name, value]) => view[name] === value))
    .flatMap((view) => {
      const lists = Object.keys(view).filter((name) => Array.isArray(view[name]));
      return range(0, view[lists[0]].length - 1).map((n) => {
        const row = { ...view };
        for (const name of lists) row[name] = view[name][n];
        return row;
      });
    });
}

/** @type {(rows: Row[], key: string) => Map<any, Row[]>} */
export function grouped(rows, key) {
  const groups = new Map();
  for (const row of rows) {
    if (!groups.has(row[key])) groups.set(row[key], []);
    groups.get(row[key]).push(row);
  }
  return groups;
}

/** @type {(rows: Row[], name: string) => number} */
export const sum = (rows, name) => rows.reduce((total, row) => total + (row[name] ?? 0), 0);

/** @type {(part?: number | null, whole?: number | null) => number | null} */
export const share = (part, whole) => (part == null || !whole ? null : part / whole);

/** Both ends are in it. @type {(first: number, last: number) => number[]} */
export const range = (first, last) => Array.from({ length: last - first + 1 }, (_, n) => first + n);
