// tour.js PHRASE...: all of page.html works, and each phrase is somewhere on it.

import { assertHas, browse, tour } from "./support.js";

await browse(async (open) => {
  const page = await open("page.html");
  const seen = await tour(page);
  await page.locator('[aria-label="Table"] input').first().check();
  await page.fill("#tables input[type=search]", "");
  await page.locator("th button").nth(-2).click();
  assertHas(seen + (await page.innerText("#tables")), ...process.argv.slice(2));
});
