// Light and dark: as the system has it, until the reader chooses.

import { button } from "./dom.js";

const SYSTEM_DARK = matchMedia("(prefers-color-scheme: dark)");
const THEME_CHANGE = "themechange";

/** @param {boolean} isDark */
function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  document.dispatchEvent(new Event(THEME_CHANGE));
}

/** @param {() => void} react */
export function onTheme(react) {
  document.addEventListener(THEME_CHANGE, react);
}

/**
 * The present value of a variable of the styles, for a canvas.
 * @param {string} name
 */
export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

export function themeSwitch() {
  const isDark = () => document.documentElement.dataset.theme === "dark";
  const made = button({ id: "theme" }, () => setTheme(!isDark()));
  onTheme(() => {
    made.textContent = isDark() ? "Light" : "Dark";
    made.setAttribute("aria-label", `${made.textContent} theme`);
  });
  SYSTEM_DARK.addEventListener("change", () => setTheme(SYSTEM_DARK.matches));
  setTheme(SYSTEM_DARK.matches);
  return made;
}
