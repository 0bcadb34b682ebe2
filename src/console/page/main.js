// Keeps the page up to date, and wires its controls.

import { enter, read, Refusal } from "./api.js";
import { showSummary } from "./chart.js";
import { byId, find, setText } from "./dom.js";
import { showEvents } from "./events.js";
import { showGrants, showQuestions, showTrash } from "./panels.js";
import { capital } from "./words.js";

const POLL_MS = 1000;
const STALE_MS = 15e3; // "Since 1h" moves on while nothing is written, too.
const TYPING_MS = 250;
const PAGE = 100;
const EVENTS_MAX = 1000;

const form = find("#filters", HTMLFormElement);
const decision = find("[name=decision]", HTMLSelectElement);
/** @type {import("./api.js").Reasons} */
let reasons = {};
let view = "activity";
let wanted = PAGE;
/** When the view was last loaded. @type {?{seq: number, at: number, took: number}} */
let loaded = null;
let isDirty = false;
let wake = () => {};

/** @returns {void} */
function refresh() {
  isDirty = true;
  wake();
}

/** @returns {Promise<void>} */
async function loadActivity() {
  const filters = Object.fromEntries(
    [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]));
  try {
    const { events, is_partial } = await read("events", { ...filters, count: String(wanted) });
    const isFull = events.length === wanted;
    byId("older").hidden = !isFull || wanted === EVENTS_MAX;
    showEvents(events, reasons,
      is_partial || events.length === EVENTS_MAX ? "For older events, narrow the filters or set Until."
        : events.length ? "" : "No event fits. New ones show here as they come.");
    showSummary(await read("summary", { ...filters, decision: "" }));
    setText("filter-error", "");
  } catch (error) {
    if (!(error instanceof Refusal) || error.status !== 400) throw error;
    setText("filter-error", capital(error.message));
  }
}

/** A large log is read less often, so that the server stays free for answers.
 * @param {number} seq @returns {boolean} */
function isDue(seq) {
  if (!loaded || isDirty) return true;
  if (document.hidden || (view === "activity" && byId("pause").ariaPressed === "true")) return false;
  const age = performance.now() - loaded.at;
  return age > 10 * loaded.took && (view === "trash" || seq !== loaded.seq || age > STALE_MS);
}

/** @returns {Promise<void>} */
async function update() {
  const status = await read("status");
  if (!loaded) {
    reasons = await read("reasons");
    find("[name=reason]", HTMLSelectElement).replaceChildren(
      new Option("any", ""), ...Object.keys(reasons).sort().map((code) => new Option(code)));
  }
  showQuestions(status.questions, reasons);
  showGrants(status.grants);
  if (!isDue(status.last_seq)) return;
  isDirty = false;
  const at = performance.now();
  if (view === "activity") await loadActivity();
  if (view === "trash") showTrash(await read("trash"));
  loaded = { seq: status.last_seq, at, took: performance.now() - at };
}

/** @param {string} text @param {boolean} isLocked @returns {void} */
function showLink(text, isLocked) {
  setText("link", text);
  byId("link").className = text === "Live" ? "allow" : "block";
  byId("locked").hidden = !isLocked;
  byId("tabs").hidden = find("main", HTMLElement).hidden = isLocked;
}

/** @returns {Promise<never>} */
async function keepUpdating() {
  for (;;) {
    let isLocked = false;
    let isWoken = false;
    wake = () => (isWoken = true);
    try {
      const ticket = location.hash.slice(1);
      if (ticket) {
        history.replaceState(null, "", location.pathname);
        await enter(ticket);
      }
      await update();
      showLink("Live", false);
    } catch (error) {
      isLocked = error instanceof Refusal && error.status === 401;
      const trouble = error instanceof Refusal ? capital(error.message) : "Not connected";
      showLink(isLocked ? "" : trouble, isLocked);
    }
    if (isWoken) continue;
    await new Promise((resolve) => {
      wake = () => resolve(null);
      if (!isLocked) window.setTimeout(resolve, POLL_MS);
    });
  }
}

/** @param {string} id @param {string} value @returns {void} */
function press(id, value) {
  for (const button of byId(id).querySelectorAll("button")) {
    button.ariaPressed = String(button.value === value);
  }
}

/** @param {string} id @param {(value: string) => void} choose @returns {void} */
function onChoice(id, choose) {
  for (const button of byId(id).querySelectorAll("button")) {
    button.addEventListener("click", () => {
      choose(button.value);
      refresh();
    });
  }
}

onChoice("tabs", (value) => {
  byId(view).hidden = true;
  view = value;
  byId(view).hidden = false;
  press("tabs", view);
});
onChoice("counts", (value) => {
  decision.value = value;
  press("counts", value);
});
onChoice("older", () => (wanted = Math.min(wanted + PAGE, EVENTS_MAX)));

let typingTimer = 0;
form.addEventListener("input", () => {
  wanted = PAGE;
  press("counts", decision.value);
  window.clearTimeout(typingTimer);
  typingTimer = window.setTimeout(refresh, TYPING_MS);
});
form.addEventListener("submit", (event) => event.preventDefault());
byId("more-filters").addEventListener("click", () => {
  byId("rare").hidden = !byId("rare").hidden;
  byId("more-filters").ariaExpanded = String(!byId("rare").hidden);
});
byId("pause").addEventListener("click", () => {
  byId("pause").ariaPressed = String(byId("pause").ariaPressed !== "true");
  wake();
});
document.addEventListener("acted", refresh);
window.addEventListener("hashchange", refresh);
await keepUpdating();
