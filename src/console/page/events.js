// The list of events, and one event's details.

import { byId, fill, find, make, setText } from "./dom.js";
import { describe, isToday, size, toUser, when } from "./words.js";

/** @import {AuditEvent, Reasons} from "./api.js" */

const dialog = find("#details", HTMLDialogElement);
byId("close").addEventListener("click", () => dialog.close());

/** @param {AuditEvent} event @returns {HTMLElement} */
function badge(event) {
  return make("span", `badge ${event.decision}`, event.decision);
}

/** @param {string} label @param {string | null | undefined} text @returns {HTMLElement | null} */
function labelled(label, text) {
  return text ? make("p", "", make("strong", "", `${label}: `), text) : null;
}

/** @param {AuditEvent} event @param {Reasons} reasons @returns {void} */
function showDetails(event, reasons) {
  const reason = reasons[event.reason ?? ""];
  const facts = {
    Time: new Date(event.time).toLocaleString(),
    Subject: event.subject,
    Program: event.program,
    Run: event.run,
    Mode: event.mode,
    Source: event.source,
    Backend: event.backend,
    Address: event.address,
    Credential: event.credential,
    Approval: event.approval,
    Status: event.status,
    Received: event.bytes_in ? size(event.bytes_in) : null,
    Sent: event.bytes_out ? size(event.bytes_out) : null,
    Duration: event.duration_ms === null ? "not ended" : `${event.duration_ms} ms`,
    Seq: event.seq,
  };
  byId("details-title").replaceChildren(make("span", "target", describe(event)));
  byId("details-body").replaceChildren(
    make("div", `verdict-box ${event.decision}`,
      make("p", "", badge(event), " ", make("code", "", event.reason)),
      reason ? make("p", "", reason.meaning) : null,
      labelled("Detail", event.detail),
      labelled("Rule", event.rule),
      labelled("Fix", toUser(reason?.next_step ?? ""))),
    make("dl", "", ...Object.entries(facts).flatMap(([name, value]) =>
      value === null ? [] : [make("dt", "", name), make("dd", "", String(value))])));
  dialog.showModal();
}

/** @param {AuditEvent} event @param {Reasons} reasons @returns {HTMLElement} */
function row(event, reasons) {
  const made = make("tr", "",
    make("td", "time", when(new Date(event.time))),
    make("td", "verdict", badge(event)),
    make("td", "what", make("button", "target", describe(event))),
    make("td", event.reason === "allowed" ? "reason faint" : "reason", event.reason),
    make("td", "subject", event.subject),
    make("td", "status", String(event.status ?? "")));
  made.addEventListener("click", () => showDetails(event, reasons));
  return made;
}

/** @param {AuditEvent[]} events @param {Reasons} reasons @param {string} note @returns {void} */
export function showEvents(events, reasons, note) {
  const today = new Date().toDateString();
  fill(byId("events"), events, (event) => `${event.seq} ${event.duration_ms} ${today}`,
    (event) => row(event, reasons));
  byId("log").classList.toggle("has-dates", events.some((event) => !isToday(new Date(event.time))));
  setText("events-note", note);
}
