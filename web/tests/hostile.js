// Every name in page.html is hostile.

import assert from "node:assert/strict";
import { assertHas, browse, tour } from "./support.js";

const START = "</script><!--<img src=x onerror=alert(1)>]]>&amp";
const WHOLE = `${START};"';\\u{1b}[2J\ufffd\\nend 7`;

await browse(async (open) => {
  const page = await open("page.html");
  const seen = await tour(page);
  // As an op, a path, a source line, a symbol and a snapshot.
  assertHas(seen, `op ${WHOLE}`, `a${WHOLE}/drawn.c:`, `1000)); // ${START}\n`, `\n${WHOLE}\n`);
  assertHas(seen, `Snapshots: ${START.slice(0, 40)}`);
  assert.doesNotMatch(seen.replace(/[\t\n]/g, ""), /\p{Cc}/u);
  assert.equal(await page.locator("img").count(), 0);

  const plain = await open("page.html", { javaScriptEnabled: false });
  assertHas(await plain.textContent("#plain"), WHOLE);
  assert.equal(await plain.locator("img").count(), 0);
});
