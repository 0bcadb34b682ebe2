// How events, times and sizes are put for people.

/** @import {AuditEvent} from "./api.js" */

/** @param {AuditEvent} event @returns {string} */
export function describe(event) {
  const { backend, method, protocol, host, port, path, program, detail, command, operation, object } = event;
  // With an operation, the command is a tool's arguments, which name neither it nor its server.
  if (command && !(host && operation)) return command;
  if (backend === "policy" && event.rule) return event.rule;
  // A run's path is its workspace, which must not read as an argument.
  const joint = backend === "sandbox" || backend === "undo" ? " in " : " ";
  const what = [program ?? operation, path ?? (program ? null : object)].filter(Boolean).join(joint);
  if (!host) return what || detail || method || "(unknown)";
  const isUsual = !port || port === (protocol === "http" ? 80 : protocol === "https" ? 443 : 0);
  const authority = (host.includes(":") ? `[${host}]` : host) + (isUsual ? "" : `:${port}`);
  const url = `${protocol ? `${protocol}://` : ""}${authority}${path ?? ""}`;
  return [method, url, operation, object].filter(Boolean).join(" ") + (command ? `: ${command}` : "");
}

/** "1 file" or "1,200 files". @param {number} count @param {string} noun @returns {string} */
export function plural(count, noun) {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string} text @returns {string} */
export function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** The server's texts speak to an agent or a terminal. This keeps what a person here can do.
 * @param {string} text @returns {string} */
export function toUser(text) {
  const own = text
    .replace(/; see `postern [^`]*`/g, "")
    .replace(/, or restore with --to DIR/g, " and restore again")
    .replace(/only once or with --for run/, "only once or for its run")
    .replace(/(^|\. )(?:(?!\. ).)*?ask the user (to|for) (.)(.*)/i, (_, stop, joint, first, rest) =>
      stop + capital((joint === "for" ? "give " : "") + first + rest.replace(/(,? or(, [^,]*,)?|,) to /g, "$1 ")));
  return /^[a-z]+ /.test(own) ? capital(own) : own;
}

/** @param {Date} time @returns {boolean} */
export function isToday(time) {
  return time.toDateString() === new Date().toDateString();
}

/** Local time, with the date unless it is today. @param {Date} time @returns {string} */
export function when(time, hasSeconds = true) {
  const clock = time.toTimeString().slice(0, hasSeconds ? 8 : 5);
  if (isToday(time)) return clock;
  const date = [time.getFullYear(), time.getMonth() + 1, time.getDate()];
  return `${date.map((part) => String(part).padStart(2, "0")).join("-")} ${clock}`;
}

/** @param {number} bytes @returns {string} */
export function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${units[power]}`;
}

/** "minute" or "5 minutes". @param {number} ms @returns {string} */
export function period(ms) {
  const units = Object.entries({ day: 86400e3, hour: 3600e3, minute: 60e3 });
  const [name, length] = units.find(([, each]) => ms >= each) ?? ["second", 1000];
  return ms === length ? name : `${ms / length} ${name}s`;
}

/** "45 s", "3 min" or "2 h 5 min". @param {number} ms @returns {string} */
export function span(ms) {
  const minutes = Math.floor(ms / 60e3);
  if (!minutes) return `${Math.max(1, Math.round(ms / 1000))} s`;
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}
