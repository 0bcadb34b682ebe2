// What a person can act on: questions, grants and the trash.

import { act } from "./api.js";
import { byId, fill, make, setText, toast } from "./dom.js";
import { capital, describe, size, when } from "./words.js";

/** @import {Approval, Reasons, TrashEntry} from "./api.js" */

/** A click this soon after the list moved was meant for what stood there before. */
const SETTLE_MS = 600;
let moves = 0;

/**
 * @param {Parameters<typeof act>[0]} name
 * @param {() => Record<string, string>} parameters
 * @param {string} done What to say afterwards.
 * @returns {HTMLButtonElement}
 */
function action(name, parameters, done) {
  const button = make("button", name === "approve" ? "primary" : "", capital(name));
  button.addEventListener("click", async () => {
    if (button.ariaDisabled === "true") return;
    try {
      await act(name, parameters());
      toast(done);
    } catch (error) {
      toast(capital(error instanceof Error ? error.message : String(error)));
    }
    document.dispatchEvent(new Event("acted"));
  });
  return button;
}

/** @param {(string | null | false)[]} parts @returns {HTMLElement} */
function byline(...parts) {
  return make("p", "faint", parts.filter(Boolean).join(" · "));
}

/** @param {Approval} question @param {Reasons} reasons @returns {HTMLElement} */
function questionCard({ id, about }, reasons) {
  const term = make("select", "", new Option("Once", "once"),
    about.run ? new Option("For this run", "run") : null, new Option("For 1 hour", "1h"),
    new Option("For 12 hours", "12h"), new Option("Always", "always"));
  term.ariaLabel = "For how long";
  return make("li", "entry card audit",
    make("div", "",
      make("p", "target", describe(about)),
      about.detail ? make("p", "target", about.detail) : null,
      make("p", "", reasons[about.reason ?? ""]?.meaning ?? about.reason),
      about.protocol === "ssh"
        ? make("p", "", "Runs of this subject that start while a grant lasts can use your ssh-agent.")
        : null,
      byline(about.subject, about.address, about.run && `run ${about.run}`,
        `asked at ${when(new Date(about.time))}`, id)),
    make("div", "actions", term,
      action("approve", () => ({ id, for: term.value }), `Approved ${describe(about)}`),
      action("deny", () => ({ id }), `Denied ${describe(about)}`)));
}

/** @param {Approval[]} questions @param {Reasons} reasons @returns {void} */
export function showQuestions(questions, reasons) {
  const list = byId("questions");
  const before = [...list.children];
  const hadFocus = list.contains(document.activeElement);
  fill(list, questions, ({ id }) => id, (question) => questionCard(question, reasons));
  for (const [index, card] of [...list.children].entries()) {
    if (card === before[index]) continue;
    const stamp = String(++moves);
    const approve = card.querySelector("button");
    approve?.setAttribute("data-moved", stamp);
    approve?.setAttribute("aria-disabled", "true");
    window.setTimeout(() => {
      if (approve?.dataset.moved === stamp) approve.ariaDisabled = null;
    }, SETTLE_MS);
  }
  byId("waiting").hidden = !questions.length;
  if (hadFocus && !list.contains(document.activeElement)) byId("waiting-title").focus();
  document.title = questions.length ? `(${questions.length}) postern` : "postern";
}

/** @param {Approval} grant @returns {string} */
function termOf({ scope, expires_ms }) {
  const until = expires_ms ? `until ${when(new Date(expires_ms), false)}` : "";
  if (scope === "timed") return until;
  return [scope === "run" ? "for one run" : scope, until].filter(Boolean).join(", ");
}

/** @param {Approval[]} grants @returns {void} */
export function showGrants(grants) {
  fill(byId("grant-list"), grants, (grant) => `${grant.id} ${termOf(grant)}`, (grant) =>
    make("li", "entry",
      make("div", "", make("p", "target", describe(grant.about)),
        byline(grant.about.subject, termOf(grant), grant.about.reason, grant.id)),
      action("revoke", () => ({ id: grant.id }), `Revoked ${describe(grant.about)}`)));
  setText("grants-note", grants.length ? "" : "There are no grants. What you approve shows here.");
}

/** @param {{entries: TrashEntry[], count: number}} trash @returns {void} */
export function showTrash({ entries, count }) {
  fill(byId("trash-list"), entries, ({ id }) => id, ({ id, path, run, time_ms, size: bytes }) =>
    make("li", "entry",
      make("div", "", make("p", "target", path),
        byline(`deleted at ${when(new Date(time_ms))}`, size(bytes), run && `run ${run}`)),
      action("restore", () => ({ id }), `Restored ${path}`)));
  const rest = count - entries.length;
  setText("trash-note", !count ? "The trash is empty. What a run deletes shows here."
    : rest ? `"postern trash list" shows ${rest.toLocaleString()} older entries.` : "");
}
