// Downloads a URL to a file, through the broker.
import { spawnSync } from "node:child_process";
import { parseArgs } from "node:util";

/**
 * @typedef {object} Answer
 * @property {boolean} ok True for a reply with any HTTP status.
 * @property {?number} status
 * @property {?string} savedPath Null unless the status is 2xx.
 * @property {number} bytesIn
 * @property {?string} finalUrl
 * @property {?string} reasonCode
 * @property {?string} error
 */

/**
 * Makes one request through the broker.
 * @param {{url?: string, savePath?: string, timeoutMs?: number}} request
 * @returns {Answer}
 */
function ask(request) {
  const helper = spawnSync(process.env.POSTERN_FETCH ?? "postern-fetch", {
    input: JSON.stringify(request),
    encoding: "utf8",
    maxBuffer: 64 * 1024 * 1024,
  });
  if (helper.error) throw helper.error;
  return JSON.parse(helper.stdout);
}

const { values } = parseArgs({ options: { url: { type: "string" }, out: { type: "string" } } });
const answer = ask({ url: values.url, savePath: values.out, timeoutMs: 110_000 });
if (answer.savedPath) {
  console.log(`saved ${answer.bytesIn} bytes from ${answer.finalUrl} to ${answer.savedPath}`);
} else {
  console.error(answer.ok ? `HTTP ${answer.status}` : `${answer.reasonCode}: ${answer.error}`);
  process.exitCode = 1;
}
