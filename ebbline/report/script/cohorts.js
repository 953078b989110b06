// One definition of cohorts: its curve, its triangle, and its segments side by side.
import { chart } from "./chart.js";
import { ALL, grouped, rowsOf } from "./data.js";
import { part, remark, section } from "./dom.js";
import { EVERYONE, NOT_OF_USERS, followed, scope } from "./filters.js";
import { capital } from "./format.js";
import { periodsOf, pooled, triangle } from "./triangle.js";

/** @import { Cohorts, Row } from "./data.js" */
/** @import { Choice, Segment } from "./filters.js" */

/** @type {(cohorts: Cohorts, choice: Choice) => HTMLElement} */
export function cohortsSection({ name, of, period, about, triangles }, choice) {
  const isOfOrders = of === "orders";
  const app = isOfOrders ? ALL : choice.app;
  // A cohort is split by one dimension at a time, so the segment goes before the platform.
  const wanted = isOfOrders
    ? [choice.orders]
    : [choice.segment, { dimension: "platform", cell: choice.platform }];
  const segment =
    wanted.map((each) => followed(each, triangles)).find((each) => each.dimension !== ALL) ??
    EVERYONE;
  const scopeOf = (/** @type {Segment} */ shown) =>
    scope(
      isOfOrders
        ? { orders: shown === wanted[0], ...NOT_OF_USERS }
        : { app: true, platform: shown === wanted[1], segment: shown === wanted[0] },
    );

  const every = rowsOf(triangles, { app }).map(
    (row) => /** @type {Row} */ ({ ...row, since: row.periods_since, isDoubtful: !row.complete }),
  );
  const cells = every.filter(
    ({ dimension, cell }) => dimension === segment.dimension && cell === segment.cell,
  );
  const bySince = grouped(cells, "since");
  // Where starting is itself a return, the first period is 100% and says nothing.
  const first =
    every.some(({ since }) => since > 1) &&
    every.every(({ since, users, kept }) => since || kept === users)
      ? 1
      : 0;
  const xs = periodsOf(cells, first);
  const means = xs.map((since) => pooled(bySince.get(since)));
  const who = isOfOrders ? "Customers" : "Users";
  const doubt = `the ${period}, or the cohort's own, is unfinished or lacks days.`;
  const common = { who, period, first, doubt };
  const dimensions = [...grouped(every, "dimension")].filter(([dimension]) => dimension !== ALL);
  return section(
    `cohorts-${name}`,
    `Cohorts: ${name}`,
    scopeOf(segment),
    remark(about),
    part(
      `The mean of finished ${period}s, weighted by size`,
      chart({
        id: `${name}-curve`,
        x: [`${capital(period)}s since`, "count"],
        xs,
        kind: "rate",
        isFromZero: true,
        doubt,
        series: [
          {
            name: "Returned",
            values: means.map(({ rate }) => rate),
            doubtful: means.map(({ isDoubtful }) => isDoubtful),
          },
        ],
        more: [
          [who, "count", means.map(({ users }) => users)],
          ["Of those, returned", "count", means.map(({ kept }) => kept)],
        ],
      }),
    ),
    part(
      "Each cohort",
      triangle({
        id: `${name}-cohorts`,
        cells,
        by: "cohort_start",
        heading: ["Cohort", "day"],
        shown: -14,
        ...common,
      }),
    ),
    ...dimensions.map(([dimension, own]) =>
      part(
        `By ${dimension}`,
        segment !== EVERYONE && scopeOf(EVERYONE),
        triangle({
          id: `${name}-by-${dimension}`,
          cells: own,
          by: "cell",
          heading: [capital(dimension), "text"],
          shown: 10,
          ...common,
        }),
      ),
    ),
  );
}
