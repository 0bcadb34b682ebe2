// Questions and grants.

import { action } from "./actions.js";
import { runLink } from "./address.js";
import { act, known } from "./api.js";
import { byId, byline, fill, find, focusAround, make, setText, settle } from "./dom.js";
import { List } from "./list.js";
import { describe, plural, size, when } from "./words.js";

/** @import {Approval, AuditEvent, Question} from "./api.js" */

/** @type {Record<string, string>} */
const DURATIONS = {
  once: "Once", run: "For this run", "1h": "For 1 hour", "12h": "For 12 hours", always: "Always",
};
const CLIENTS = {
  waiting: "",
  refused: "The request was refused for now. After you approve, the agent must retry it.",
  gone: "Its client has gone. An approval serves only a retry.",
};

/** @param {string[]} durations @returns {HTMLSelectElement} */
export function durationChoice(durations) {
  const choice = make("select", "", ...durations.map((each) => new Option(DURATIONS[each], each)));
  choice.ariaLabel = "For how long";
  return choice;
}

/** @param {Question} question @returns {HTMLElement} */
export function answerButtons({ id, about, durations }) {
  const duration = durationChoice(durations);
  return make("div", "actions", duration,
    action("Approve", async () => {
      const waits = known.questions.some((each) => each.id === id && each.client === "waiting");
      await act("approve", { id, for: duration.value });
      return `Approved ${describe(about)}${waits ? "" : ". No request waits, so the agent must retry."}`;
    }, "primary"),
    action("Deny", async () => {
      await act("deny", { id });
      return `Denied ${describe(about)}`;
    }));
}

/** What tells it from another on the same target. @param {AuditEvent} about @returns {string} */
function particulars({ detail, address, bytes_out, program, host, command }) {
  return [detail, address && `at ${address}`, bytes_out && size(bytes_out),
    host && !command && program && `from ${program}`].filter(Boolean).join(", ");
}

/** @param {AuditEvent} about @returns {(HTMLElement | null)[]} */
function heading(about) {
  return [make("p", "target", describe(about)),
    particulars(about) ? make("p", "target", particulars(about)) : null];
}

/** @param {Question} question @returns {HTMLElement} */
function questionCard(question) {
  const { id, about } = question;
  return make("li", "entry card audit",
    make("div", "", ...heading(about),
      make("p", "", known.reasons[about.reason ?? ""]?.meaning ?? about.reason),
      about.protocol === "ssh"
        ? make("p", "", "While a grant lasts, runs of this subject can use your ssh-agent.")
        : null,
      make("p", "client"),
      byline(about.subject, known.isFleet && about.node, about.run && runLink(about.run, `run ${about.run}`),
        `asked at ${when(new Date(about.time))}`, id)),
    answerButtons(question));
}

/** @type {Set<string>} */
let announced = new Set();

/** @param {Question[]} questions @returns {void} */
function announce(questions) {
  const fresh = questions.filter(({ id }) => !announced.has(id));
  announced = new Set(questions.map(({ id }) => id));
  if (fresh.length) {
    const more = fresh.length > 1 ? `, and ${fresh.length - 1} more` : "";
    // An open dialog hides the rest of the page from a screen reader.
    byId(byId("details").hasAttribute("open") ? "dialog-announcement" : "announcement")
      .replaceChildren(make("span", "", `New question: ${describe(fresh[0].about)}${more}`));
  }
  if (!questions.length) for (const id of ["announcement", "dialog-announcement"]) setText(id, "");
  setText("to-questions", plural(questions.length, "question"));
  byId("to-questions").hidden = !questions.length;
  document.title = questions.length ? `(${questions.length}) postern` : "postern";
}

/** @param {Question[]} questions @returns {void} */
export function showQuestions(questions) {
  const list = byId("questions");
  const waiting = byId("waiting");
  const [height, wasEmpty] = [waiting.offsetHeight, !list.children.length];
  fill(list, questions, ({ id, durations }) => `${id} ${durations}`, questionCard);
  for (const [index, { client }] of questions.entries()) {
    const card = list.children[index];
    card.classList.toggle("is-gone", client === "gone");
    setText(/** @type {HTMLElement} */ (card.querySelector(".client")), CLIENTS[client]);
  }
  const hasFocus = waiting.contains(document.activeElement);
  waiting.hidden = !questions.length;
  if (hasFocus && waiting.hidden) focusAround(waiting);
  if (wasEmpty) settle(list);
  if (waiting.offsetHeight !== height) settle(byId("views"));
  announce(questions);
}

byId("to-questions").addEventListener("click", () => {
  window.scrollTo(0, 0);
  find("#waiting", HTMLElement).focus();
});

/** @param {Approval} grant @returns {string} */
function termOf({ scope, expires_ms }) {
  const until = expires_ms ? `until ${when(new Date(expires_ms), false)}` : "";
  if (scope === "timed") return until;
  return [scope === "run" ? "for one run" : scope, until].filter(Boolean).join(", ");
}

/** @param {Approval} grant @returns {HTMLElement} */
function grantRow(grant) {
  const { id, about } = grant;
  return make("li", "entry",
    make("div", "", ...heading(about),
      byline(about.subject, termOf(grant), about.run && runLink(about.run, `run ${about.run}`), about.reason, id)),
    action("Revoke", async () => {
      await act("revoke", { id });
      return `Revoked ${describe(about)}`;
    }));
}

const grants = new List("grants", {
  title: "Grants", empty: "There are no grants. What you approve shows here.", size: 50,
  build: grantRow, keyOf: (grant) => `${grant.id} ${termOf(grant)}`,
});

/** @returns {Promise<void>} */
export async function loadGrants() {
  grants.showPartOf([...known.grants].reverse(), ({ id, about }) =>
    [id, describe(about), particulars(about), about.subject, about.reason, about.run].join(" "));
}
