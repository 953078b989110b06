// Lines and stacked bars. Positions are percentages, so a chart fits any width with no redraw.
import { range } from "./data.js";
import { html, remark, svg } from "./dom.js";
import { brief, written } from "./format.js";
import { figures } from "./table.js";

/** @import { Column } from "./csv.js" */
/** @import { Attributes } from "./dom.js" */
/** @import { Kind } from "./format.js" */
/** @import { Line } from "./table.js" */

/**
 * @typedef {object} Series
 * @property {string} name
 * @property {(number | null)[]} values One for each x.
 * @property {boolean[]} [doubtful]
 * @property {boolean} [isFaint]
 * @property {boolean} [isBelow] A bar that hangs under the line.
 * @property {string} [colour]
 */
/**
 * @typedef {object} Chart
 * @property {string} id
 * @property {Column} x
 * @property {number[]} xs Whole numbers, with none left out.
 * @property {Kind} kind
 * @property {Series[]} series
 * @property {string} [doubt] What a doubtful point means.
 * @property {boolean} [isBars]
 * @property {boolean} [isFromZero]
 * @property {[...Column, unknown[]][]} [more] Further columns for its figures.
 */
/** @typedef {{x: (n: number) => string, y: (value: number) => number, tip: (n: number) => SVGElement}} Scale */

const COLOURS = ["blue", "amber", "green", "violet", "red", "grey"];
const MOST_LABELS = 6;
const LABEL_HEIGHT = 7;
const percent = (/** @type {number} */ number) => `${number.toFixed(2)}%`;

/** @type {(spec: Chart) => HTMLElement} */
export function chart(spec) {
  const { id, x, xs, kind, doubt, isBars } = spec;
  const series = spec.series
    .map((each, n) => ({ colour: COLOURS[n % COLOURS.length], ...each }))
    .filter((each) => each.values.some((value) => value != null));
  if (!series.length) return remark("There are no figures for this choice yet.");
  const ticks = ticksOf({ ...spec, series });
  const [low, high] = [ticks[0], ticks[ticks.length - 1]];
  /** @type {Scale} */
  const scale = {
    x: (n) => percent(((n + 0.5) / xs.length) * 100),
    y: (value) => ((high - value) / (high - low)) * 100,
    tip: (n) =>
      svg(
        "title",
        {},
        [
          written(x[1], xs[n]),
          ...series.map((each) => `${each.name}: ${written(kind, each.values[n])}`),
        ].join("\n"),
      ),
  };
  const step = [1, 2, 7, 14].find((each) => xs.length <= 5 * each) ?? 7 * Math.ceil(xs.length / 35);
  const picture = svg(
    "svg",
    {
      role: "img",
      "aria-label": `${series.map((each) => each.name).join(", ")}, by ${x[0].toLowerCase()}`,
    },
    ...ticks.flatMap((tick) => [
      svg("line", {
        class: tick ? "grid" : "zero",
        x2: "100%",
        y1: percent(scale.y(tick)),
        y2: percent(scale.y(tick)),
      }),
      svg("text", { class: "y", x: -6, y: percent(scale.y(tick)) }, brief(kind, tick)),
    ]),
    ...xs.map((value, n) =>
      n % step
        ? null
        : svg("text", { class: "x", x: scale.x(n), y: "100%", dy: 16 }, brief(x[1], value)),
    ),
    ...(isBars
      ? bars(series, xs.length, scale)
      : [...series.map((each) => curve(each, scale)), ...labels(series, kind, scale)]),
  );
  const hasDoubt = series.some((each) =>
    each.values.some((value, n) => value != null && each.doubtful?.[n]),
  );
  return html(
    "figure",
    { class: isBars ? "bars" : "lines" },
    spec.series.length > 1 &&
      html(
        "div",
        { class: "legend" },
        ...series.map((each) => html("span", { class: each.colour }, each.name)),
      ),
    html("div", { class: "plot" }, picture),
    x[1] !== "day" && html("p", { class: "axis" }, x[0]),
    hasDoubt && remark(`${isBars ? "Pale bars" : "Hollow points"}: ${doubt}`),
    figures({ id, doubt, ...asTable({ ...spec, series }) }),
  );
}

/** @type {(spec: Chart) => {columns: Column[], lines: Line[]}} */
function asTable({ x, xs, kind, series, more = [] }) {
  /** @type {NonNullable<Chart["more"]>} */
  const drawn = series.map((each) => [each.name, kind, each.values]);
  const columns = [...drawn, ...more];
  return {
    columns: [x, ...columns.map(([name, its]) => /** @type {Column} */ ([name, its]))],
    lines: xs.map((value, n) => ({
      cells: [value, ...columns.map(([, , values]) => values[n])],
      doubtful: [
        false,
        ...series.map((each) => each.values[n] != null && Boolean(each.doubtful?.[n])),
      ],
    })),
  };
}

/** Round figures that span the values, and never pass 100%. @type {(spec: Chart) => number[]} */
function ticksOf({ xs, kind, series, isBars, isFromZero }) {
  const values = isBars
    ? xs.flatMap((_, n) => stacked(series, n).map(([, to]) => to))
    : series.flatMap((each) => each.values.filter((value) => value != null));
  const low = Math.min(...values, isBars || isFromZero ? 0 : Infinity);
  const high = Math.max(...values, isBars ? 0 : -Infinity);
  const rough = Math.max((high - low) / 5, kind === "rate" ? 0.01 : 1);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * ([1, 2, 5].find((each) => each * unit >= rough) ?? 10);
  const last = Math.max(1, Math.ceil(high / step - 1e-9));
  return range(Math.min(Math.floor(low / step + 1e-9), last - 1), last).map((n) => n * step);
}

/**
 * Where each series' bar begins and ends.
 * @type {(series: Series[], n: number) => [number, number][]}
 */
function stacked(series, n) {
  const ends = [0, 0];
  return series.map((each) => {
    const value = (each.values[n] ?? 0) * (each.isBelow ? -1 : 1);
    const side = value < 0 ? 1 : 0;
    const from = ends[side];
    ends[side] += value;
    return [from, ends[side]];
  });
}

/** @type {(series: Series[], count: number, scale: Scale) => SVGElement[]} */
function bars(series, count, { y, tip }) {
  return range(0, count - 1).map((n) =>
    svg(
      "g",
      {},
      tip(n),
      ...stacked(series, n).map(
        ([from, to], k) =>
          from !== to &&
          svg("rect", {
            class: `${series[k].colour}${series[k].doubtful?.[n] ? " doubtful" : ""}`,
            x: percent(((n + 0.12) / count) * 100),
            width: percent(76 / count),
            y: percent(y(Math.max(from, to))),
            height: percent(Math.abs(y(from) - y(to))),
          }),
      ),
    ),
  );
}

/**
 * The line breaks at a missing point, and between sound and doubtful ones.
 * @type {(series: Series, scale: Scale) => SVGElement}
 */
function curve({ values, doubtful, colour, isFaint }, { x, y, tip }) {
  const known = range(0, values.length - 1).filter((n) => values[n] != null);
  const isSound = (/** @type {number} */ n) => values[n] != null && !doubtful?.[n];
  const height = (/** @type {number} */ n) => percent(y(values[n] ?? 0));
  return svg(
    "g",
    { class: `${colour}${isFaint ? " faint" : ""}` },
    ...known.map(
      (n) =>
        values[n - 1] != null &&
        isSound(n) === isSound(n - 1) &&
        svg("line", {
          class: isSound(n) ? undefined : "doubtful",
          x1: x(n - 1),
          y1: height(n - 1),
          x2: x(n),
          y2: height(n),
        }),
    ),
    ...known.map((n) =>
      svg(
        "circle",
        {
          class: isSound(n) ? undefined : "doubtful",
          cx: x(n),
          cy: height(n),
          r: isSound(n) ? 1.8 : 3.2,
        },
        tip(n),
      ),
    ),
  );
}

/**
 * Every point of a short line, else each line's last, unless it would cover another.
 * @type {(series: Series[], kind: Kind, scale: Scale) => SVGElement[]}
 */
function labels(series, kind, { x, y }) {
  /** @type {[n: number, height: number][]} */
  const taken = [];
  return [...series]
    .sort((a, b) => Number(a.isFaint ?? 0) - Number(b.isFaint ?? 0))
    .flatMap(({ values, doubtful, colour }) => {
      const label = (/** @type {number} */ n, /** @type {Attributes} */ place) =>
        svg(
          "text",
          { class: `value ${colour}`, x: x(n), y: percent(y(values[n] ?? 0)), ...place },
          written(kind, values[n]) + (doubtful?.[n] ? "*" : ""),
        );
      const known = range(0, values.length - 1).filter((n) => values[n] != null);
      if (series.length === 1 && values.length <= MOST_LABELS)
        return known.map((n) => label(n, { dy: -12, "text-anchor": "middle" }));
      const last = known[known.length - 1];
      const height = y(values[last] ?? 0);
      if (
        taken.some(
          ([n, other]) =>
            Math.abs(n - last) < values.length / 5 && Math.abs(other - height) < LABEL_HEIGHT,
        )
      )
        return [];
      taken.push([last, height]);
      return [label(last, { dx: 7 })];
    });
}
