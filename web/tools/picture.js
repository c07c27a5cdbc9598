// picture.js PAGE PICTURE: takes the README's picture of a report.

import { pathToFileURL } from "node:url";
import { launch } from "./browser.js";

const [file = "", path = ""] = process.argv.slice(2);
const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1200, height: 1500 } });
await page.goto(pathToFileURL(file).href);
await page.locator("#memory canvas").waitFor();
await page.getByRole("radio", { name: "Allocated" }).check();
const graph = await page.locator("#flame .key").boundingBox();
const height = (graph?.y ?? 0) + (graph?.height ?? 0) + 8;
await page.screenshot({ path, clip: { x: 0, y: 0, width: 1200, height } });
await browser.close();
