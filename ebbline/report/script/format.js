// How each kind of figure is written.

/** @typedef {"text" | "day" | "count" | "quantity" | "money" | "rate" | "points"} Kind */

/** @type {(least: number, most: number, more?: Intl.NumberFormatOptions) => (n: number) => string} */
const digits = (least, most, more) =>
  new Intl.NumberFormat("en", {
    minimumFractionDigits: least,
    maximumFractionDigits: most,
    ...more,
  }).format;
const signed = digits(1, 1, { signDisplay: "exceptZero" });
const dateOf = (/** @type {number} */ day) => new Date(day * 86_400_000);

/** @type {Record<Kind, (value: any) => string>} */
const WRITERS = {
  text: String,
  day: (day) => dateOf(day).toISOString().slice(0, 10),
  count: digits(0, 0),
  quantity: digits(0, 3),
  money: digits(2, 2),
  rate: digits(1, 1, { style: "percent" }),
  points: (change) => signed(change * 100),
};

/** @type {(kind: Kind, value: unknown) => string} */
export const written = (kind, value) => (value == null ? "–" : WRITERS[kind](value));

const briefDay = new Intl.DateTimeFormat("en-GB", {
  day: "numeric",
  month: "short",
  timeZone: "UTC",
});
const briefRate = digits(0, 2, { style: "percent" });
const briefNumber = digits(0, 2, { notation: "compact" });

/** As short as an axis needs it. @type {(kind: Kind, value: number) => string} */
export function brief(kind, value) {
  if (kind === "day") return briefDay.format(dateOf(value));
  return (kind === "rate" ? briefRate : briefNumber)(value);
}

export const capital = (/** @type {string} */ text) => text[0].toUpperCase() + text.slice(1);

/** @type {(number: number, noun: string) => string} */
export const counted = (number, noun) =>
  `${written("count", number)} ${noun}${number === 1 ? "" : "s"}`;
