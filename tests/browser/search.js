// On a phone, in the dark: the counts and filters agree with the traffic, and text stays text.

import assert from "node:assert/strict";
import { ask, snap, withConsole } from "./page.js";

await withConsole({ viewport: { width: 375, height: 800 }, colorScheme: "dark" }, async (page) => {
  const shows = async (count) => {
    await page.locator(`#events tr:nth-child(${count}):last-child`).waitFor();
  };
  for (let number = 0; number < 101; number++) await ask(`http://origin.example.com/${number}`);
  await ask(`http://127.0.0.1/<img/src=x/onerror=alert(1)>${"x".repeat(300)}`);
  await page.getByRole("button", { name: "Recent 102" }).waitFor();
  await shows(100);
  await snap(page, "phone");
  await page.getByRole("button", { name: "Show older events" }).click();
  await shows(102);

  await page.getByRole("button", { name: "Blocked 1" }).click();
  await shows(1);
  assert.match(await page.locator("#events").innerText(), /onerror=alert/);
  assert.equal(await page.locator("main img").count(), 0);
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 375);

  await page.getByRole("button", { name: "Recent" }).click();
  await page.getByLabel("Host", { exact: true }).fill("*.EXAMPLE.com");
  await page.getByRole("button", { name: "Recent 101" }).waitFor();
  await page.getByLabel("Since", { exact: true }).fill("<b>soon");
  await page.getByRole("alert").getByText('not "<b>soon"').waitFor();
  await page.getByLabel("Since", { exact: true }).fill("");
  await page.getByRole("button", { name: "More filters" }).click();
  await page.getByLabel("Run", { exact: true }).fill("none");
  await page.getByText("No event fits").waitFor();
});
