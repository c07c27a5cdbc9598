// Opens a page, and fails on a console error, a dialog, or a request for anything but the page.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { launch } from "../tools/browser.js";

/** `work` gets a function that opens a file in a new tab. */
export async function browse(work) {
  const browser = await launch();
  const faults = [];
  const open = async (file, options = {}) => {
    const [name, fragment] = file.split("#");
    const url = pathToFileURL(name).href;
    const permissions = ["clipboard-read", "clipboard-write"];
    const viewport = { width: 1280, height: 900 };
    const page = await browser.newPage({ viewport, permissions, offline: true, ...options });
    page.setDefaultTimeout(60_000);
    page.on("console", (message) => faults.push(message.text()));
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("dialog", (dialog) => faults.push(dialog.message()) && dialog.dismiss());
    page.on("request", (it) => it.url().split("#")[0] === url || faults.push(it.url()));
    await page.goto(fragment ? `${url}#${fragment}` : url);
    return page;
  };
  try {
    await work(open);
  } finally {
    await browser.close();
    assert.deepEqual(faults, []);
  }
}

/** Charts are drawn once their width is known. */
export function settle(page) {
  const drawn = () =>
    [...document.querySelectorAll(".chart")].every((it) => !it.offsetWidth || it.firstChild);
  return page.waitForFunction(drawn);
}

export function radio(page, group, name) {
  const options = page.getByRole("radiogroup", { name: group, exact: true });
  return options.getByRole("radio", { name, exact: true });
}

export function assertHas(text, ...phrases) {
  for (const phrase of phrases)
    assert.ok(text.includes(phrase), `${phrase} is not in\n${text.slice(0, 4000)}`);
}

/**
 * Looks at each process, resource, measure and table, and opens the first sites. The totals must be
 * those of report.json. Returns all text that it has seen.
 */
export async function tour(page) {
  const report = JSON.parse(readFileSync("report.json", "utf8"));
  const seen = [await page.innerText("body")];
  const each = async (group, look) => {
    const radios = page.locator(`[role=radiogroup][aria-label="${group}"] input`);
    for (let index = 0; index < (await radios.count()); index++) {
      await radios.nth(index).evaluate((input) => input.click());
      await look(await radios.nth(index).evaluate((input) => input.parentNode.textContent));
    }
  };
  const read = async (selector) => seen.push(await page.innerText(selector));
  const openSite = async (link) => {
    await link.evaluate((it) => it.click());
    await settle(page);
    await read("#panel");
    await page.keyboard.press("Escape");
  };
  for (const link of await page.locator("#steps button").all()) await openSite(link);

  const lasting = report.processes.filter((it) => it.end.how !== "replaced");
  const names = await page.locator("#process option").allTextContents();
  assert.equal(names.length, lasting.length);
  for (const [index, name] of names.entries()) {
    await page.selectOption("#process", { index }, { force: true });
    const process = lasting.find(({ pid }) => name.endsWith(`(pid ${pid})`));
    await each("Resource", async (resource) => {
      const figures = (tiles) => tiles.map(({ dataset }) => [+dataset.bytes, +dataset.blocks]);
      const [, , alive, peak, made, freed] = await page
        .locator("#totals > div")
        .evaluateAll(figures);
      const key = Object.keys(process.totals).find((it) => it.slice(0, 6) === resource.slice(0, 6));
      const totals = process.totals[key];
      assert.deepEqual(alive, [totals.live_bytes, totals.live_blocks], resource);
      assert.deepEqual(made, [totals.allocated_bytes, totals.allocations], resource);
      assert.deepEqual(freed, [totals.freed_bytes, totals.frees], resource);
      assert.equal(peak[0], totals.peak_bytes, resource);
      await settle(page);
      await read("nav");
      await read("#memory");
      await each("Measure", () => read("#flame"));
      for (const link of (await page.locator("tbody button").all()).slice(0, 2))
        await openSite(link);
      await each("Table", () => read("#tables"));
    });
  }
  return seen.join("\n");
}
