// Cohorts as a triangle, and their mean. A cell has `users`, `kept`, `since` and `isDoubtful`.
import { grouped, range, share, sum } from "./data.js";
import { capital } from "./format.js";
import { table } from "./table.js";

/** @import { Column, Sheet } from "./csv.js" */
/** @import { Row } from "./data.js" */
/** @typedef {Row} Cell */

/**
 * The mean of one period, weighted by size. Doubtful cells count only if it has no other.
 * @type {(cells?: Cell[]) => Cell}
 */
export function pooled(cells = []) {
  const known = cells.filter(({ kept }) => kept != null);
  const sound = known.filter(({ isDoubtful }) => !isDoubtful);
  const used = sound.length ? sound : known;
  const [users, kept] = [sum(used, "users"), sum(used, "kept")];
  return {
    users: users || null,
    kept: users ? kept : null,
    rate: share(kept, users),
    isDoubtful: used.length > sound.length,
  };
}

/** @type {(cells: Cell[], first: number) => number[]} */
export const periodsOf = (cells, first) =>
  range(
    first,
    cells.reduce((last, { since }) => Math.max(last, since), first),
  );

/**
 * A line for each value of `by`.
 * @param {{id: string, cells: Cell[], by: string, heading: Column, who: string,
 *   period: string, first: number, shown: number, doubt: string}} spec
 */
export function triangle({ id, cells, by, heading, who, period, first, shown, doubt }) {
  const periods = periodsOf(cells, first);
  const lines = [...grouped(cells, by)].map(([name, own]) => {
    const bySince = grouped(own, "since");
    const means = periods.map((since) => pooled(bySince.get(since)));
    const starts = bySince.get(0) ?? [];
    return {
      cells: [
        name,
        starts.some(({ users }) => users != null) ? sum(starts, "users") : null,
        ...means.map(({ rate }) => rate),
      ],
      doubtful: [false, false, ...means.map(({ isDoubtful }) => isDoubtful)],
    };
  });
  if (heading[1] === "text") lines.sort((a, b) => b.cells[1] - a.cells[1]);
  /** @type {Column[]} */
  const rates = periods.map((since) => [`${capital(period)} ${since}`, "rate"]);
  /** @type {Sheet} */
  const everyCell = {
    columns: [
      heading,
      [`${capital(period)}s since`, "count"],
      [who, "count"],
      ["Returned", "count"],
      ["Share", "rate"],
      ["Revenue", "money"],
      ["Complete", "text"],
    ],
    rows: cells.map((cell) => [
      cell[by],
      cell.since,
      cell.users,
      cell.kept,
      share(cell.kept, cell.users),
      cell.amount,
      !cell.isDoubtful,
    ]),
  };
  return table({
    id,
    lines,
    shown,
    doubt,
    leading: 2,
    isShaded: true,
    columns: [heading, [who, "count"], ...rates],
    sheet: heading[1] === "day" ? everyCell : undefined,
  });
}
