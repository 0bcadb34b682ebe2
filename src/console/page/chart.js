// The counts and the timeline.

import { byId, find, make, setText } from "./dom.js";
import { period, when } from "./words.js";

/** @import {Decision, Summary} from "./api.js" */

/** From the bottom of a bar up. @type {Decision[]} */
const DECISIONS = ["block", "audit", "diagnostic", "allow"];

/** @param {number[]} numbers @returns {number} */
function sum(numbers) {
  return numbers.reduce((total, each) => total + each, 0);
}

/** @param {Summary} summary @returns {void} */
export function showSummary({ start_ms, step_ms, bars, is_partial }) {
  const heights = bars.map((bar) => sum(Object.values(bar)));
  for (const decision of /** @type {const} */ (["", "audit", "block", "diagnostic"])) {
    const count = sum(decision ? bars.map((bar) => bar[decision]) : heights);
    find(`#counts [value="${decision}"] strong`, HTMLElement).textContent =
      count.toLocaleString(undefined, { notation: count < 1e5 ? "standard" : "compact" }) +
      (is_partial ? "+" : "");
  }

  const peak = Math.max(...heights);
  const timeOf = (/** @type {number} */ index) =>
    when(new Date(start_ms + index * step_ms), step_ms < 60e3);
  byId("chart").replaceChildren(...bars.map((bar, index) => {
    const present = DECISIONS.filter((decision) => bar[decision]);
    const column = make("div", "", ...present.map((decision) => {
      const piece = make("span", decision);
      piece.style.height = `${(100 * bar[decision]) / peak}%`;
      return piece;
    }));
    column.title = [timeOf(index), ...present.map((each) => `${each}: ${bar[each]}`)].join("\n");
    return column;
  }));
  const title = `Events per ${period(step_ms)}${peak ? `, peak ${peak.toLocaleString()}` : ""}`;
  setText("chart-title", title + (is_partial ? " (only the newest are counted)" : ""));
  byId("chart").ariaLabel = `${title}, from ${timeOf(0)} to ${timeOf(bars.length)}`;
  byId("axis").replaceChildren(
    ...[0, bars.length / 2, bars.length].map((index) => make("span", "", timeOf(index))));
}
