// Who is active each day, and who of a day's users comes back.
import { chart } from "./chart.js";
import { ALL, data, grouped, range, rowsOf, share } from "./data.js";
import { html, part, remark, section } from "./dom.js";
import { MISSING_USERS, isDoubtfulOn, scope } from "./filters.js";
import { table } from "./table.js";
import { periodsOf, pooled, triangle } from "./triangle.js";

/** @import { Column } from "./csv.js" */
/** @import { Retention, Row, View } from "./data.js" */
/** @import { Choice } from "./filters.js" */

const MILESTONES = [1, 7, 14, 30];

/** @type {(retention: Retention, choice: Choice) => HTMLElement} */
export function retentionSection({ curves, triangles, settling_days }, { app, platform, segment }) {
  const follows =
    segment.dimension === "channel" && curves.some(({ channel }) => channel === segment.cell);
  const withSince = (/** @type {Row} */ row) => ({ ...row, since: row.days_since });
  const cellsOf = (/** @type {string} */ cohort) =>
    rowsOf(curves, { app, platform, cohort, channel: follows ? segment.cell : ALL }).map(withSince);
  const xs = periodsOf(cellsOf("active"), 1);
  const [fresh, active] = ["new", "active"].map((cohort) => {
    const bySince = grouped(cellsOf(cohort), "since");
    return xs.map((since) => pooled(bySince.get(since)));
  });
  const hasNew = curves.some(({ cohort }) => cohort === "new");
  const ownScope = () =>
    segment.dimension !== ALL && scope({ app: true, platform: true, segment: false });

  const byDay = (/** @type {string} */ cohort, /** @type {string} */ who) =>
    part(
      `${who} by day`,
      ownScope(),
      triangle({
        id: `retention-of-${cohort}-users`,
        by: "cohort_day",
        heading: ["Day", "day"],
        who: "Users",
        period: "day",
        first: 1,
        shown: -15,
        doubt: MISSING_USERS,
        cells: rowsOf(triangles, { app, platform, cohort }).map((row) => ({
          ...withSince(row),
          isDoubtful: isDoubtfulOn(app, row.cohort_day, row.cohort_day + row.days_since),
        })),
      }),
    );
  const channels = rowsOf(curves, { app, platform, cohort: "new" }).filter(
    ({ channel }) => channel !== ALL,
  );
  return section(
    "retention",
    "Retention",
    scope({ app: true, platform: true, segment: follows }),
    remark(
      "Of a day's users, the share who were active again so many days later. " +
        `New users of an app's first ${settling_days} days of data are left out, ` +
        "since everyone looks new then." +
        (hasNew ? "" : " That leaves none yet."),
    ),
    part(
      "The mean, weighted by size",
      chart({
        id: "retention-curve",
        x: ["Days since", "count"],
        xs,
        kind: "rate",
        isFromZero: true,
        series: [
          { name: "Active users", values: active.map(({ rate }) => rate) },
          { name: "New users", values: fresh.map(({ rate }) => rate) },
        ],
      }),
    ),
    channels.length > 0 && part("New users by channel", ownScope(), newByChannel(channels)),
    hasNew && byDay("new", "New users"),
    byDay("active", "Active users"),
  );
}

/** @type {(rows: Row[]) => HTMLElement} */
function newByChannel(rows) {
  const longest = rows.reduce((most, { days_since }) => Math.max(most, days_since), 1);
  const days = [...MILESTONES.filter((day) => day < longest), longest];
  const lines = [...grouped(rows, "channel")].map(([channel, own]) => {
    const on = (/** @type {number} */ day) => own.find(({ days_since }) => days_since === day);
    return {
      cells: [channel, on(0)?.users, ...days.map((day) => share(on(day)?.kept, on(day)?.users))],
    };
  });
  return table({
    id: "new-users-by-channel",
    leading: 2,
    isShaded: true,
    lines: lines.sort((a, b) => b.cells[1] - a.cells[1]),
    columns: [
      ["Channel", "text"],
      ["New users", "count"],
      ...days.map((day) => /** @type {Column} */ ([`Day ${day}`, "rate"])),
    ],
  });
}

/** @type {(activity: View[], choice: Choice) => HTMLElement} */
export function activitySection(activity, { app }) {
  const days = grouped(rowsOf(activity, { app }), "day");
  const xs = range(data.first, data.last);
  const users = (/** @type {string} */ stage) =>
    xs.map((day) => days.get(day)?.[0][`${stage}_users`] ?? null);
  const [daily, fresh, continuing] = ["daily", "new", "continuing"].map(users);
  const doubtful = xs.map((day) => isDoubtfulOn(app, day));
  const series = [
    { name: "Stayed", values: continuing, colour: "blue" },
    { name: "Came back", values: users("resurrected"), colour: "violet" },
    {
      name: "Not known which",
      values: daily.map(
        (all, n) => (all && continuing[n] == null && all - (fresh[n] ?? 0)) || null,
      ),
      colour: "grey",
    },
    { name: "New", values: fresh, colour: "green" },
    { name: "Away", values: users("dormant"), colour: "amber", isBelow: true },
  ];
  return section(
    "activity",
    "Active users",
    scope({ app: true, platform: false, segment: false }),
    remark(
      "Each day's users: those who stayed from the day before, came back after longer, " +
        "or were first seen. Below the line, the day before's who were away. " +
        "At the start of the data, everyone looks new.",
    ),
    html(
      "div",
      { class: "part" },
      chart({
        id: "active-users",
        x: ["Day", "day"],
        xs,
        kind: "count",
        isBars: true,
        doubt: MISSING_USERS,
        series: series.map((each) => ({ ...each, doubtful })),
        more: [
          ["On the day", "count", daily],
          ["In 7 days", "count", users("weekly")],
          ["In 30 days", "count", users("monthly")],
        ],
      }),
    ),
  );
}
