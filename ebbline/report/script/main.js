// Draws the sections that the project has figures for, and again whenever the address changes.
import { changesSection, churnSection, segmentsSection } from "./churn.js";
import { cohortsSection } from "./cohorts.js";
import { data } from "./data.js";
import { currentChoice, filterBar } from "./filters.js";
import { roomInDigits } from "./fitting.js";
import { activitySection, retentionSection } from "./retention.js";
import { bestSellersSection, salesSection } from "./shop.js";

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const showChoice = filterBar(byId("filters"), drawPage);
let drawnFor = "";

function drawPage() {
  showChoice();
  const choice = currentChoice();
  const wanted = JSON.stringify([choice, roomInDigits(true)]);
  if (wanted === drawnFor) return;
  drawnFor = wanted;

  const { churn, retention, activity, cohorts, shop } = data;
  const cohortsOf = (/** @type {string} */ feed) =>
    cohorts.filter(({ of }) => of === feed).map((each) => cohortsSection(each, choice));
  byId("sections").replaceChildren(
    ...(churn
      ? [churnSection, changesSection, segmentsSection].map((draw) => draw(churn, choice))
      : []),
    ...(retention ? [retentionSection(retention, choice)] : []),
    ...(activity ? [activitySection(activity, choice)] : []),
    ...cohortsOf("events"),
    ...(shop ? [salesSection, bestSellersSection].map((draw) => draw(shop, choice)) : []),
    ...cohortsOf("orders"),
  );
}

addEventListener("hashchange", drawPage);
addEventListener("pageshow", drawPage);
addEventListener("resize", drawPage);
drawPage();
