// Churn over time, what changed, and churn by segment.
import { chart } from "./chart.js";
import { ALL, UNKNOWN, data, grouped, range, rowsOf, share } from "./data.js";
import { html, part, remark, section, sideBySide, tiles } from "./dom.js";
import {
  EVERYONE,
  MISSING_USERS,
  followed,
  isDoubtfulOn,
  linkTo,
  scope,
  segmentKey,
} from "./filters.js";
import { counted, written } from "./format.js";
import { table } from "./table.js";

/** @import { Churn, Row, Window } from "./data.js" */
/** @import { Tile } from "./dom.js" */
/** @import { Choice } from "./filters.js" */
/** @typedef {(churn: Churn, choice: Choice) => HTMLElement} ChurnSection */

/** The project's own dimensions go before these. */
const BUILT_IN_ORDER = ["version", "channel", "country", "isp", "province", "city"];

/** @type {ChurnSection} */
export function churnSection(
  { windows, trends, breakdowns },
  { app, platform, window_days: chosen, segment: wanted },
) {
  const segment = followed(wanted, trends);
  const daily = windows.map(({ days }) =>
    grouped(rowsOf(trends, { app, platform, window_days: days, ...segment }), "day"),
  );
  const xs = range(Math.min(data.last, ...daily.flatMap((each) => [...each.keys()])), data.last);
  const column = (/** @type {number} */ n, /** @type {string} */ name) =>
    xs.map((day) => daily[n].get(day)?.[0][name]);
  const ofChosen = windows.findIndex(({ days }) => days === chosen);
  return section(
    "churn",
    "Churn",
    scope({ app: true, platform: true, segment: segment === wanted }),
    remark(
      "Of the users who were active some days ago, the share who were not active on the day. " +
        "Lower is better." +
        (data.lacking_an_app.length + data.short_events.length
          ? " A comparison leaves out an app's missing days on both sides."
          : ""),
    ),
    tiles(
      windows.map((window) => {
        const cells = rowsOf(breakdowns, {
          app,
          platform,
          window_days: window.days,
          dimension: segment.dimension,
        });
        return churnTile(
          window,
          cells.find(({ cell }) => cell === segment.cell),
          window.days === chosen,
        );
      }),
    ),
    part(
      "By day",
      chart({
        id: "churn-by-day",
        x: ["Day", "day"],
        xs,
        kind: "rate",
        doubt: MISSING_USERS,
        series: windows.map(({ days }, n) => ({
          name: `${days}-day churn`,
          values: xs.map((day) => share(daily[n].get(day)?.[0].lost, daily[n].get(day)?.[0].users)),
          doubtful: xs.map((day) => isDoubtfulOn(app, day - days, day)),
          isFaint: days !== chosen,
        })),
        more: [
          [`Users ${counted(chosen, "day")} before`, "count", column(ofChosen, "users")],
          ["Of those, lost", "count", column(ofChosen, "lost")],
        ],
      }),
    ),
  );
}

/** @type {(window: Window, cell: Row | undefined, isChosen: boolean) => Tile} */
function churnTile({ days, compared }, cell, isChosen) {
  const name = `${days}-day churn`;
  if (!cell) return { name, figure: "–", lines: ["No users match these filters."], isChosen };
  const whole = written("rate", cell.lost / cell.users);
  const counts = `${written("count", cell.lost)} of ${written("count", cell.users)}`;
  if (cell.recent == null || cell.before == null)
    return { name: `${name}, whole period`, figure: whole, lines: [`${counts} lost`], isChosen };
  return {
    name: `${name}, last ${counted(compared, "day")}`,
    figure: written("rate", cell.recent),
    lines: [
      `${written("points", changeOf(cell))} points from ${written("rate", cell.before)} before`,
      `Whole period: ${whole}, ${counts}`,
    ],
    isChosen,
  };
}

/** From the rates as they are written, so that they add up. @type {(cell: Row) => number | null} */
const changeOf = ({ recent, before }) =>
  recent == null || before == null
    ? null
    : (Math.round(recent * 1000) - Math.round(before * 1000)) / 1000;

/** @type {(losses: Row[] | null, choice: Choice) => Row[]} */
const lossesOf = (losses, { app, window_days }) =>
  (losses ?? []).filter(
    (loss) => loss.window_days === window_days && [ALL, loss.app].includes(app),
  );

/** @type {ChurnSection} */
export function changesSection({ losses }, choice) {
  const lines = lossesOf(losses, choice).map(
    ({ app, dimension, cell, first, last, is_ongoing, rate, usual_rate, excess }) => {
      const where = dimension === ALL ? "Every segment" : `${dimension} ${cell}`;
      const isPlatform = dimension === "platform";
      return {
        cells: [
          app === UNKNOWN ? where : `${where} of ${app}`,
          first,
          is_ongoing ? "Still going" : written("day", last),
          rate,
          usual_rate,
          excess,
        ],
        href: linkTo({
          app,
          platform: isPlatform ? cell : ALL,
          segment: segmentKey(isPlatform ? EVERYONE : { dimension, cell }),
        }),
      };
    },
  );
  const nothing = losses
    ? "Nothing is unusual: no segment lost clearly more users than in the four weeks before."
    : "It is too early to tell what is unusual.";
  return section(
    "changes",
    "What changed",
    scope({ app: true, platform: false, segment: false, window: true }),
    remark(
      lines.length
        ? "Where churn rose clearly above that of the four weeks before. " +
            "The users lost are added up day by day, so one can count on several days."
        : nothing,
    ),
    lines.length > 0 &&
      table({
        id: "what-changed",
        lines,
        shown: Infinity,
        columns: [
          ["Where", "text"],
          ["Since", "day"],
          ["Until", "text"],
          ["Churn", "rate"],
          ["Usual", "rate"],
          ["Extra users lost", "count"],
        ],
      }),
  );
}

/** @type {ChurnSection} */
export function segmentsSection({ windows, breakdowns, losses }, choice) {
  const { app, platform, window_days } = choice;
  const lost = new Set(
    lossesOf(losses, choice).map(({ dimension, cell }) => segmentKey({ dimension, cell })),
  );
  const compared = windows.find(({ days }) => days === window_days)?.compared;
  const dimensions = grouped(rowsOf(breakdowns, { app, platform, window_days }), "dimension");
  const order = (/** @type {string} */ name) => BUILT_IN_ORDER.indexOf(name);
  const names = [...dimensions.keys()]
    .filter((name) => name !== ALL)
    .sort()
    .sort((a, b) => order(a) - order(b));
  const hasAny = breakdowns.some(({ dimension }) => dimension !== ALL);
  const none = hasAny
    ? "No users match these filters."
    : "The events name no channel, version, place or other segment.";
  const flagOf = (/** @type {Row} */ { dimension, cell, high }) => {
    if (lost.has(segmentKey({ dimension, cell }))) return "rose";
    return high ? "high" : undefined;
  };
  const about =
    "Active users over the whole period, added up day by day. " +
    "“High” is far above the rest, and “rose” is in “What changed”." +
    (compared
      ? ` The change is in points: the last ${counted(compared, "day")} against those before.`
      : "") +
    (dimensions.has("city") ? " A province with only one city is under that city." : "");
  return section(
    "segments",
    "Churn by segment",
    hasAny && scope({ app: true, platform: true, segment: false, window: true }),
    remark(names.length ? about : none),
    sideBySide(
      ...names.map((dimension) =>
        html(
          "div",
          { class: "part" },
          table({
            id: `churn-by-${dimension}`,
            columns: [
              [`By ${dimension === "isp" ? "network" : dimension}`, "text"],
              ["Active users", "count"],
              ["Churn", "rate"],
              ["Change", "points"],
            ],
            lines: (dimensions.get(dimension) ?? []).map((row) => ({
              cells: [row.cell, row.users, row.lost / row.users, changeOf(row)],
              flag: flagOf(row),
            })),
          }),
        ),
      ),
    ),
  );
}
