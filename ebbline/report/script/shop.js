// Sales and best sellers over the report's period.
import { chart } from "./chart.js";
import { ALL, data, grouped, range, rowsOf, share } from "./data.js";
import { html, part, remark, section, sideBySide, tiles } from "./dom.js";
import { NOT_OF_USERS, followed, scope } from "./filters.js";
import { written } from "./format.js";
import { table } from "./table.js";

/** @import { Chart } from "./chart.js" */
/** @import { Column } from "./csv.js" */
/** @import { Row, Shop } from "./data.js" */
/** @import { Choice } from "./filters.js" */
/** @typedef {(shop: Shop, choice: Choice) => HTMLElement} ShopSection */

/** @type {Record<"amount" | "quantity", Column>} */
const MEASURES = { amount: ["Revenue", "money"], quantity: ["Units", "quantity"] };
const CATEGORIES_SHOWN = 8;

/** @type {ShopSection} */
export function salesSection({ span, measure, days, segments, customers }, { orders: wanted }) {
  const segment = followed(wanted, days);
  const [name, kind] = MEASURES[measure];
  const dimensions = grouped(rowsOf(segments, {}), "dimension");
  const [everything] = dimensions.get(ALL) ?? [];
  const total = dimensions.get(segment.dimension)?.find(({ cell }) => cell === segment.cell) ?? {};
  const byDay = grouped(rowsOf(days, segment), "day");
  const xs = range(data.first, data.last);
  const column = (/** @type {string} */ figure) =>
    xs.map((day) => byDay.get(day)?.[0][figure] ?? null);
  const ofAll = segment.dimension !== ALL && "Of all orders, whatever the filter";
  /** @type {NonNullable<Chart["more"]>} */
  const more = [
    ["Orders", "count", column("orders")],
    ["Customers", "count", column("customers")],
    ["Units", "quantity", column("quantity")],
  ];
  return section(
    "sales",
    "Sales",
    scope({ orders: segment === wanted, ...NOT_OF_USERS }),
    remark(`For ${span}. Returns count against sales, and guests are not customers.`),
    tiles([
      {
        name,
        figure: written(kind, total[measure]),
        lines: [measure === "amount" && `${written("quantity", total.quantity)} units`],
      },
      {
        name: "Orders",
        figure: written("count", total.orders),
        lines: [`${written(kind, share(total[measure], total.orders))} an order`],
      },
      ...(customers
        ? [
            { name: "Customers", figure: written("count", customers.all), lines: [ofAll] },
            {
              name: "Repeat customers",
              figure: written("rate", customers.repeat / customers.all),
              lines: [`${written("count", customers.repeat)} ordered more than once`, ofAll],
            },
          ]
        : []),
    ]),
    part(
      `${name} by day`,
      chart({
        id: "sales-by-day",
        x: ["Day", "day"],
        xs,
        kind,
        isBars: true,
        doubt: "the day has far fewer order lines than usual.",
        series: [
          {
            name,
            values: column(measure),
            doubtful: xs.map((day) => data.short_orders.includes(day)),
          },
        ],
        more: more.filter(([title, , values]) => title !== name && values.some(Boolean)),
      }),
    ),
    sideBySide(
      ...[...dimensions]
        .filter(([dimension]) => dimension !== ALL)
        .sort(([a], [b]) => a.localeCompare(b))
        .map(([dimension, rows]) =>
          html(
            "div",
            { class: "part" },
            segment.dimension !== ALL && scope({ orders: false }),
            table({
              id: `sales-by-${dimension}`,
              columns: [
                [`By ${dimension}`, "text"],
                [name, kind],
                ["Share", "rate"],
                ["Orders", "count"],
              ],
              lines: rows.map((row) => ({
                cells: [
                  row.cell,
                  row[measure],
                  share(row[measure], everything[measure]),
                  row.orders,
                ],
              })),
            }),
          ),
        ),
    ),
  );
}

/** @type {ShopSection} */
export function bestSellersSection({ span, ranked_by, best_sellers, segments }, { orders }) {
  const follows = orders.dimension === "category";
  const winners = grouped(
    rowsOf(best_sellers ?? [], follows ? { category: orders.cell } : {}),
    "category",
  );
  const largestFirst = rowsOf(segments, { dimension: "category" }).map(({ cell }) => cell);
  const categories = [...new Set([...largestFirst, ...winners.keys()])].filter(
    (name) => name !== ALL && winners.has(name),
  );
  /** @type {Column[]} */
  const columns = [["Product", "text"], MEASURES.quantity, MEASURES.amount];
  const cellsOf = (/** @type {Row} */ row) => [
    `${row.rank}. ${row.product_name ?? row.product_id}`,
    row.quantity,
    row.amount,
  ];
  const sheetOf = (/** @type {Row[]} */ rows) => ({
    columns: /** @type {Column[]} */ ([
      ["Category", "text"],
      ["Rank", "count"],
      ["Product id", "text"],
      ...columns,
    ]),
    rows: rows.map((row) => [
      row.category,
      row.rank,
      row.product_id,
      row.product_name,
      row.quantity,
      row.amount,
    ]),
  });
  const [overall, within] = [
    winners.get(ALL) ?? [],
    categories.flatMap((name) => winners.get(name) ?? []),
  ];
  const none = best_sellers
    ? "No line has a product to rank."
    : "Some days are not up to date, so the period cannot be ranked.";
  return section(
    "best-sellers",
    "Best sellers",
    scope({ orders: follows, ...NOT_OF_USERS }),
    remark(winners.size ? `By ${MEASURES[ranked_by][0].toLowerCase()}, for ${span}.` : none),
    overall.length > 0 &&
      part(
        "Overall",
        table({
          id: "best-sellers-overall",
          columns,
          sheet: sheetOf(overall),
          lines: overall.map((row) => ({ cells: cellsOf(row) })),
        }),
      ),
    within.length > 0 &&
      part(
        "In each category",
        table({
          id: "best-sellers-by-category",
          columns: [["Category", "text"], ...columns],
          leading: 2,
          sheet: sheetOf(within),
          shown: Math.min(
            30,
            within.filter(({ category }) => categories.indexOf(category) < CATEGORIES_SHOWN).length,
          ),
          lines: within.map((row) => ({ cells: [row.category, ...cellsOf(row)] })),
        }),
      ),
  );
}
