// What the browser tests share. tests/e2e/test_console.py starts postern and runs them.

import assert from "node:assert/strict";
import http from "node:http";
import { chromium } from "playwright-core";

/** Asks through the proxy, and resolves to the status. */
export function ask(url) {
  const { hostname, port } = new URL(process.env.PROXY);
  return new Promise((resolve, reject) => {
    http.get({ hostname, port, path: url, agent: false }, (reply) => resolve(reply.resume().statusCode))
      .on("error", reject);
  });
}

/** With $SCREENSHOTS, saves a picture there. */
export async function snap(page, name) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });
}

/** Opens the console, and fails on a script error, a broken policy or a request to elsewhere. */
export async function withConsole(options, story) {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu"] });
  try {
    const page = await (await browser.newContext(options)).newPage();
    const faults = [];
    page.setDefaultTimeout(20e3);
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => {
      if (message.type() === "error" && !/status of 40[01]/.test(message.text())) faults.push(message.text());
    });
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== new URL(process.env.LINK).origin) faults.push(request.url());
    });
    await page.goto(process.env.LINK);
    await page.getByText("Live", { exact: true }).waitFor();
    await story(page);
    assert.deepEqual(faults, []);
  } finally {
    await browser.close();
  }
}
