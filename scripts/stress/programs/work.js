// Compiled JavaScript, buffers, the thread pool, workers and a child process.
"use strict";
const { execFileSync } = require("node:child_process");
const { createHash } = require("node:crypto");
const { once } = require("node:events");
const { promisify } = require("node:util");
const { Worker, isMainThread, parentPort, workerData } = require("node:worker_threads");
const zlib = require("node:zlib");

async function work(seed) {
  const hash = createHash("sha256");
  for (let round = 0; round < 30; round++) {
    const items = Array.from({ length: 3000 }, (_, id) => ({ id, name: `item ${id * seed}` }));
    const packed = await promisify(zlib.gzip)(JSON.stringify(items));
    const text = (await promisify(zlib.gunzip)(packed)).toString();
    hash.update(JSON.stringify(JSON.parse(text.replace(/item (\d+)/g, "<$1>"))));
  }
  return hash.digest("hex");
}

async function main() {
  const workers = [1, 2, 3].map((seed) => new Worker(__filename, { workerData: seed }));
  console.log(await Promise.all([work(4), ...workers.map((worker) => once(worker, "message"))]));
  console.log(execFileSync(process.execPath, ["--print", "6 * 7"], { encoding: "utf8" }));
}

if (isMainThread) {
  main();
} else {
  work(workerData).then((sum) => parentPort.postMessage(sum));
}
