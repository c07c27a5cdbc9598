// usable.js PAGE: prints the seconds until a page has answered its first click, and those of a search.

import { pathToFileURL } from "node:url";
import { launch } from "./browser.js";

const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
const painted = () =>
  page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))");

/** @param {() => Promise<unknown>} work */
async function seconds(work) {
  const start = performance.now();
  await work();
  await painted();
  return (performance.now() - start) / 1000;
}

const usable = await seconds(async () => {
  await page.goto(pathToFileURL(process.argv[2] ?? "").href);
  await page.locator("#memory canvas").waitFor();
  await page.locator('.frame[aria-level="2"]').first().dispatchEvent("click");
});
console.log(usable, await seconds(() => page.fill("#search", "parse_1")));
await browser.close();
