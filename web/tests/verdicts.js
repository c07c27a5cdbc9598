// verdicts.js FILE=TITLE...: each page has that verdict, also where scripts are blocked.

import assert from "node:assert/strict";
import { browse } from "./support.js";

await browse(async (open) => {
  for (const [file, title] of process.argv.slice(2).map((pair) => pair.split("="))) {
    const page = await open(file);
    assert.equal((await page.innerText("h1")).slice(1), title, file);
    assert.equal(await page.locator("#steps li").count(), title === "Failed" ? 1 : 0, file);
    const leaked = await page.locator("#totals .sign.bad").count();
    assert.equal(leaked, file === "failed.html" ? 1 : 0, file);
    await page.close();
  }
  const plain = await open("failed.html", { javaScriptEnabled: false });
  assert.match(await plain.textContent("#plain"), /^Failed: .*272 bytes.*lose_cart/s);
});
