// A question about a tool call says which tool of which server is called, and with what.

import assert from "node:assert/strict";
import { withConsole } from "./page.js";

await withConsole({}, async (page) => {
  assert.match(await page.locator("#questions li").innerText(),
    /origin\.example\.com.* tools\/call create_issue: \{"title": ?"one"\}/);
});
