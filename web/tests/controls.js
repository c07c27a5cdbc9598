// Works each control of the page of `drawn.c more`. The figures are those of that program.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { assertHas, browse, radio, settle, tour } from "./support.js";

/** The frames in one row of the flame graph, from the left. */
function row(page, level) {
  const labels = (frames) => frames.map((frame) => frame.ariaLabel.replace(/ \(.*%\)$/, ""));
  return page.locator(`.frame[aria-level="${level}"]`).evaluateAll(labels);
}

const frame = (page, name) => page.locator(`.frame[aria-label^="${name},"]`).first();
const widthOf = async (page, name) => (await frame(page, name).boundingBox()).width;
const styleOf = (locator, name) => locator.evaluate((it, name) => getComputedStyle(it)[name], name);
const column = (page, index) => page.locator(`tbody td:nth-child(${index})`).allInnerTexts();
const picture = (page) => page.locator("#memory canvas").evaluate((it) => it.toDataURL());

async function opensOnTheVerdict(page) {
  assertHas(
    await page.innerText("#verdict"),
    "Leaks found",
    "8,077 bytes in 5 blocks lost",
    "1 finding",
  );
  const steps = await page.locator("#steps button").allInnerTexts();
  const expected = [/^Free of 0x/, /^5,000 bytes in 1 block def/, /^3,000 bytes in 3/, /^77 bytes/];
  assert.equal(steps.length, expected.length);
  for (const [index, pattern] of expected.entries()) assert.match(steps[index], pattern);
  assertHas(await page.innerText("#memory"), "Peak: 128.8 KiB at", "Snapshots: warm at");
}

async function zooms(page) {
  assert.deepEqual(await row(page, 4), ["lose_table, 5,000 bytes", "lose_rows, 3,000 bytes"]);
  const whole = await widthOf(page, "all");
  assert.ok(Math.abs((await widthOf(page, "lose_rows")) / whole - 3 / 8) < 0.01);
  await radio(page, "Measure", "Peak").check();
  assert.ok((await widthOf(page, "load")) < whole / 10);
  await frame(page, "load").click();
  assert.equal(await widthOf(page, "load"), whole);
  assert.deepEqual(await row(page, 3), ["load, 8,000 bytes"]);
  assertHas(await page.innerText("#flame-sites"), "through load", "lose_rows");
  await page.getByText("Reset zoom").click();
  assert.equal((await row(page, 3))[0], "spike, 97.7 KiB");
}

async function searches(page) {
  await page.keyboard.press("/");
  await page.keyboard.type("LOSE_");
  assertHas(await page.innerText("#matches"), "8,000 bytes (6.1%)");
  assert.equal(await page.locator(".frame.match").count(), 2);
  assert.ok((await styleOf(frame(page, "spike"), "opacity")) < 0.5);
  await page.fill("#search", "nowhere");
  assert.equal(await page.innerText("#matches"), "No match");
  await page.fill("#search", "");
  assert.equal(await page.locator(".frame.miss").count(), 0);
}

async function switchesTheGraph(page) {
  const colours = ["main", "Shop.open", "fit"].map((it) =>
    styleOf(frame(page, it), "backgroundColor"),
  );
  assert.equal(new Set(await Promise.all(colours)).size, 3);
  await page.getByLabel("Invert").check();
  assert.deepEqual((await row(page, 2)).slice(0, 2), [
    "spike, 97.7 KiB",
    "keep_cache, 20,000 bytes",
  ]);
  await radio(page, "Measure", "Freed").check();
  await radio(page, "Weight", "Count").check();
  assert.equal((await row(page, 2))[0], "scrap, 200 blocks");
  await page.getByLabel("Invert").uncheck();
  await page.getByLabel("Fold library frames").uncheck();
  assert.deepEqual(await row(page, 2), ["_start, 202 blocks"]);
  await page.getByLabel("Fold library frames").check();
  await radio(page, "Measure", "Growing").check();
  assertHas(await page.innerText(".flame"), "Not known: the run was too short");
}

async function takesKeys(page) {
  await radio(page, "Measure", "Growing").focus();
  await page.keyboard.press("ArrowLeft");
  await page.focus(".flame");
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press("ArrowDown", "ArrowDown", "Enter");
  assertHas(await page.innerText("#flame-sites"), "through load");
  await press("Backspace");
  assertHas(await page.innerText("#flame-sites"), "through main");
  await press("ArrowDown", "ArrowDown", "ArrowRight");
  assertHas(await page.innerText("#flame-status"), "1 block (25%)", "lose_table");
  await press("ArrowLeft", "Enter");
  assert.equal(await page.innerText("#panel h2"), "lose_rows");
  await press("Escape");
  assert.ok(await page.locator(".flame").evaluate((it) => it === document.activeElement));
}

async function sorts(page) {
  const first = async () => (await column(page, 1))[0].split("\n")[0];
  assert.equal(await first(), "lose_table");
  await page.getByRole("button", { name: /^Allocated/ }).click();
  assert.equal(await first(), "spike");
  await page.getByRole("button", { name: /^Allocated/ }).click();
  assert.equal(await first(), "warm_up");
  assertHas(await page.innerText("th[aria-sort=ascending]"), "Allocated");
  await radio(page, "Sort amounts by", "Count").check();
  await page.getByRole("button", { name: /^Allocated/ }).click();
  assert.equal(await first(), "scrap");
  await page.fill("#tables input[type=search]", "loading");
  assertHas(await page.innerText("tfoot"), "2 rows", "8,000 bytes");
  await radio(page, "Table", "Ops").check();
  assert.deepEqual(await column(page, 1), ["(unknown)", "loading"]);
  await radio(page, "Table", "Findings").check();
  await page.click("tbody button");
  assertHas(await page.innerText("#panel"), "invalid-free", "wrongly freed");
  await page.keyboard.press("Escape");
  await radio(page, "Table", "Sites").check();
}

async function showsASite(page, open) {
  await page.locator("tbody").getByText("scrap", { exact: true }).click();
  assertHas(await page.innerText("#panel"), "(inlined)", "200 blocks freed here", "drop");
  await page.keyboard.press("Escape");
  await page.locator("#steps button").nth(2).click();
  await settle(page);
  assert.equal(await page.locator("#panel canvas").count(), 1);
  assertHas(await page.locator("#panel mark").first().innerText(), "// @rows");
  assert.deepEqual(await page.locator(".stack .own code").allInnerTexts(), [
    "lose_rows",
    "load",
    "main",
  ]);
  await page.getByText("Copy").click();
  await page.getByText("Copied.").waitFor();
  writeFileSync("copied.supp", await page.evaluate(() => navigator.clipboard.readText()));
  const linked = await open(`page.html#${page.url().split("#")[1]}`, { colorScheme: "dark" });
  assert.equal(await linked.innerText("#panel h2"), "lose_rows");
  assert.equal(await styleOf(linked.locator("html"), "colorScheme"), "dark");
  await linked.close();
  await page.keyboard.press("Escape");
}

async function switchesThePage(page) {
  await settle(page);
  const changes = async (act) => {
    const before = await picture(page);
    await act();
    const isNew = (before) => document.querySelector("#memory canvas").toDataURL() !== before;
    await page.waitForFunction(isNew, before);
  };
  const light = await styleOf(page.locator("body"), "backgroundColor");
  await changes(() => page.click("#theme"));
  assert.notEqual(await styleOf(page.locator("body"), "backgroundColor"), light);
  const plot = page.locator("#memory .u-over");
  const [sourcePosition, targetPosition] = [200, 600].map((x) => ({ x, y: 50 }));
  await changes(() => plot.dragTo(plot, { sourcePosition, targetPosition, steps: 4 }));

  await page.focus("#memory .chart");
  await changes(() => page.keyboard.press("-"));
  await page.keyboard.press("ArrowRight");
  assert.match(await page.innerText("#memory .u-legend"), /alive\W*[\d,.]+ (bytes|KiB)/);

  await radio(page, "Resource", "file").check();
  assert.deepEqual(await row(page, 1), ["all, 2 handles"]);
  await page.selectOption("#process", { index: 1 });
  assert.deepEqual(await row(page, 3), ["lose_in_child, 77 bytes"]);
}

async function zoomsTheSvg(open) {
  await open("empty.svg");
  const picture = await open("peak.svg");
  const box = picture.locator("g:has(> title:text-matches('^load ')) rect");
  const before = (await box.boundingBox()).width;
  await box.click({ position: { x: 1, y: 1 } });
  assert.ok((await box.boundingBox()).width > 10 * before);
}

await browse(async (open) => {
  await zoomsTheSvg(open);
  const page = await open("page.html");
  const all = [opensOnTheVerdict, zooms, searches, switchesTheGraph, takesKeys, sorts, showsASite];
  for (const check of [...all, switchesThePage, tour]) await check(page, open);
});
