// Starts the Chromium that CHROMIUM names, one on PATH, or the one that `make test` has unpacked.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { chromium } from "playwright-core";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];

/** @returns {import("playwright-core").LaunchOptions} */
function found() {
  const folders = (process.env.PATH ?? "").split(":");
  const onPath = NAMES.flatMap((name) => folders.map((folder) => join(folder, name)));
  const installed = process.env.CHROMIUM ?? onPath.find((path) => existsSync(path));
  if (installed) return { executablePath: installed };

  const root = join(process.env.TOOLS ?? "", "browser");
  const executablePath = join(root, "usr/lib/chromium/chromium");
  if (!existsSync(executablePath)) throw new Error("this needs chromium; `make test` fetches it");
  const fonts = join(root, "fonts.conf");
  const libraries = ["", "pulseaudio"].map((it) => join(root, "usr/lib/x86_64-linux-gnu", it));
  const env = { ...process.env, LD_LIBRARY_PATH: libraries.join(":"), FONTCONFIG_FILE: fonts };
  return { executablePath, env };
}

export function launch() {
  return chromium.launch({ ...found(), args: ["--disable-gpu", "--disable-quic"] });
}
