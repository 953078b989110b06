// The filters. The address holds the choice, so Back, a reload and a sent link all show the same.
import { ALL, data, grouped } from "./data.js";
import { html } from "./dom.js";
import { capital, counted } from "./format.js";

/** @import { View } from "./data.js" */
/** @typedef {{dimension: string, cell: string}} Segment */
/** @typedef {{app: string, platform: string, window_days: number, segment: Segment, orders: Segment}} Choice */
/** @typedef {{value: string, text: string, group?: string}} Option */

export const NOT_OF_USERS = { app: null, platform: null, segment: null };
/** @type {Segment} */
export const EVERYONE = { dimension: ALL, cell: ALL };
export const segmentKey = (/** @type {Segment} */ { dimension, cell }) =>
  dimension === ALL ? ALL : `${dimension}:${cell}`;

/** @type {(all: string, values?: string[]) => Option[]} */
const valueOptions = (all, values = []) => [
  { value: ALL, text: all },
  ...values.map((value) => ({ value, text: value })),
];

/** @type {(all: string, views: View[]) => Option[]} */
function segmentOptions(all, views) {
  const cells = views.filter((view) => ![ALL, "platform"].includes(view.dimension));
  const byKey = new Map(
    cells.map(({ dimension, cell }) => [
      segmentKey({ dimension, cell }),
      { group: dimension, text: cell },
    ]),
  );
  const { compare } = new Intl.Collator("en", { numeric: true });
  const options = [...byKey].map(([value, option]) => ({ value, ...option }));
  return [
    ...valueOptions(all),
    ...options.sort((a, b) => compare(a.group, b.group) || compare(a.text, b.text)),
  ];
}

const trianglesOf = (/** @type {string} */ feed) =>
  data.cohorts.filter(({ of }) => of === feed).flatMap((each) => each.triangles);
const channels = (data.retention?.curves ?? []).map(({ channel }) => ({
  dimension: channel === ALL ? ALL : "channel",
  cell: channel,
}));

/** The first option of each is its default. @type {Record<string, Option[]>} */
const OPTIONS = {
  app: valueOptions("All apps", data.choices.app),
  platform: valueOptions("All platforms", data.choices.platform),
  segment: segmentOptions("All users", [
    ...(data.churn?.trends ?? []),
    ...channels,
    ...trianglesOf("events"),
  ]),
  window: (data.churn?.windows ?? []).map(({ days }) => ({
    value: String(days),
    text: counted(days, "day"),
  })),
  orders: segmentOptions("All orders", [...(data.shop?.days ?? []), ...trianglesOf("orders")]),
};
const OFFERED = Object.keys(OPTIONS).filter((name) => OPTIONS[name].length > 1);

/**
 * A value that this report does not have gives way to the default.
 * @type {(name: string) => Option | undefined}
 */
function chosenOption(name) {
  const wanted = new URLSearchParams(location.hash.slice(1)).get(name);
  return OPTIONS[name].find(({ value }) => value === wanted) ?? OPTIONS[name][0];
}

/** @type {() => Choice} */
export function currentChoice() {
  const value = (/** @type {string} */ name) => chosenOption(name)?.value ?? "";
  const segment = (/** @type {string} */ name) => {
    const option = chosenOption(name);
    return option?.group ? { dimension: option.group, cell: option.text } : EVERYONE;
  };
  return {
    app: value("app"),
    platform: value("platform"),
    window_days: Number(value("window")),
    segment: segment("segment"),
    orders: segment("orders"),
  };
}

/**
 * The address of the page with these filters changed.
 * @type {(changes: Record<string, string>) => string}
 */
export function linkTo(changes) {
  const values = OFFERED.map((name) => [name, changes[name] ?? chosenOption(name)?.value ?? ""]);
  const set = values.filter(([name, value]) => value !== OPTIONS[name][0].value);
  // A bare # would scroll to the top.
  return `#${set.length ? new URLSearchParams(set) : "all"}`;
}

/**
 * Fills the bar, and returns what sets it to the address.
 * @type {(bar: HTMLElement, onChange: () => void) => () => void}
 */
export function filterBar(bar, onChange) {
  const selects = OFFERED.map((name) => {
    const groups = [...grouped(OPTIONS[name], "group")].flatMap(([label, options]) => {
      const nodes = options.map(({ value, text }) => html("option", { value }, text));
      return label ? [html("optgroup", { label }, ...nodes)] : nodes;
    });
    const select = /** @type {HTMLSelectElement} */ (
      html("select", { id: name, autocomplete: "off" }, ...groups)
    );
    select.onchange = () => {
      location.hash = linkTo({ [name]: select.value });
      onChange();
    };
    bar.append(html("label", {}, capital(name), select));
    return select;
  });
  bar.hidden = !selects.length;
  return () => {
    for (const select of selects) {
      select.value = chosenOption(select.id)?.value ?? "";
      select.classList.toggle("set", select.selectedIndex > 0);
    }
  };
}

/**
 * What figures are of, and which chosen filters they ignore.
 * @param {Record<string, boolean | null>} follows Null for a filter that is about something else.
 */
export function scope(follows) {
  const names = OFFERED.filter((name) => name in follows);
  const texts = names
    .filter((name) => follows[name] !== null)
    .map((name) => {
      const { group, text } = (follows[name] && chosenOption(name)) || OPTIONS[name][0];
      return group ? `${group} ${text}` : text;
    });
  const ignored = names.filter((name) => !follows[name] && chosenOption(name) !== OPTIONS[name][0]);
  return html(
    "p",
    { class: "scope" },
    texts.join(" · "),
    ignored.length > 0 && html("em", {}, `Does not follow the ${ignored.join(" or ")} filter`),
  );
}

/**
 * The segment if some view has it, else everyone.
 * @type {(segment: Segment, views: View[]) => Segment}
 */
export const followed = (segment, views) =>
  views.some(({ dimension, cell }) => dimension === segment.dimension && cell === segment.cell)
    ? segment
    : EVERYONE;

/** Why a day's sum over users may mislead. @type {(app: string, ...days: number[]) => boolean} */
export const isDoubtfulOn = (app, ...days) =>
  days.some((day) => app === ALL && data.lacking_an_app.includes(day) && OFFERED.includes("app")) ||
  data.short_events.includes(days[days.length - 1]);
export const MISSING_USERS = "an app, or much of a day's data, is missing.";
