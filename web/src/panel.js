// The panel with all that is known of one site, or of one finding.

import { siteChart } from "./chart.js";
import {
  ALL_MEASURES,
  at,
  findSite,
  framesOf,
  MEASURES,
  nameOf,
  page,
  placeOf,
  text,
} from "./data.js";
import { button, element, fill, sign } from "./dom.js";
import { amountOf, count } from "./units.js";

/** How many lines stand on each side of a frame's. */
const AROUND = 3;
/** A longer run of library frames shows its ends until it is opened. */
const LONG_RUN = 6;

export const panel = element("dialog", { id: "panel", "aria-labelledby": "panel-title" });
panel.addEventListener("click", (event) => {
  if (event.target === panel) panel.close();
});
panel.addEventListener("close", () => setAddress(""));

/** @param {string} fragment */
function setAddress(fragment) {
  try {
    history.replaceState(null, "", `#${fragment}`);
  } catch {
    // A sandboxed preview may not change its address, and loses only the link by that.
  }
}

/**
 * @param {string} title
 * @param {import("./dom.js").Child[]} under
 * @param {...import("./dom.js").Child} content
 */
function openPanel(title, under, ...content) {
  const close = button({ "aria-label": "Close" }, () => panel.close(), "✕");
  const heading = element("h2", { id: "panel-title" }, title);
  const head = element(
    "header",
    {},
    element("div", {}, heading, element("p", {}, ...under)),
    close,
  );
  fill(panel, element("div", { class: "sheet" }, head, ...content));
  if (!panel.open) panel.showModal();
  close.focus();
  panel.scrollTop = 0;
}

/** @param {Frame} frame */
function quotation(frame) {
  const { lines, stale } = at(page.sources, frame.source ?? -1);
  const rows = [];
  for (let line = (frame.line ?? 0) - AROUND; line <= (frame.line ?? 0) + AROUND; line++) {
    if (lines[line] === undefined) continue;
    const tag = line === frame.line ? "mark" : "span";
    rows.push(element(tag, { "data-line": line }, `${lines[line]}\n`));
  }
  const warning = "This file is newer than the binary, so its lines may have moved.";
  return [
    element("pre", { class: "source" }, ...rows),
    stale && element("p", { class: "soft" }, warning),
  ];
}

/**
 * @param {Frame} frame
 * @param {boolean} isOpen
 */
function frameItem(frame, isOpen) {
  const language = frame.language ?? "native";
  const line = [
    element("span", { class: `tag ${language}${frame.own ? " own" : ""}` }, language),
    element("code", { title: text(frame.full) }, text(frame.name)),
    element("span", { class: "place" }, placeOf(frame), frame.inlined && " (inlined)"),
  ];
  const attributes = { class: frame.own ? "own" : "soft" };
  if (frame.source === undefined) return element("li", attributes, element("div", {}, ...line));
  const summary = element("summary", {}, ...line);
  const details = element(
    "details",
    { open: isOpen ? "" : undefined },
    summary,
    ...quotation(frame),
  );
  return element("li", attributes, details);
}

/** @param {StackId} stack */
function stackList(stack) {
  const frames = framesOf(stack);
  const quoted = frames.findIndex((frame) => frame.source !== undefined);
  const hasOwn = frames.some((frame) => frame.own);
  /** @type {HTMLElement[]} */
  const items = [];
  for (let start = 0, end = 1; start < frames.length; start = end++) {
    while (!at(frames, start).own && frames[end] && !frames[end]?.own) end++;
    const run = frames
      .slice(start, end)
      .map((it, index) => frameItem(it, start + index === quoted));
    if (hasOwn && run.length > LONG_RUN) {
      const middle = run.splice(2, run.length - 4);
      const open = () => {
        gap.replaceWith(...middle);
        list.focus({ preventScroll: true });
      };
      const label = `${count(middle.length, "more library frame")}…`;
      const gap = element("li", { class: "gap" }, button({ class: "link" }, open, label));
      run.splice(2, 0, gap);
    }
    items.push(...run);
  }
  const list = element("ol", { class: "stack", tabindex: -1 }, ...items);
  return list;
}

/** @param {string} rule */
function suppression(rule) {
  const code = element("pre", { id: "rule" }, rule);
  const said = element("span", { class: "soft", role: "status" });
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(`${rule}\n`);
      said.textContent = "Copied. Add it to a file that --suppressions names.";
    } catch {
      getSelection()?.selectAllChildren(code);
      said.textContent = "This browser lets no page copy. It is selected, so press Ctrl+C.";
    }
  };
  const row = element("p", { class: "row" }, button({}, copy, "Copy"), said);
  return element("section", {}, element("h3", {}, "To suppress it"), code, row);
}

/**
 * A link to a site, unless that has been pruned.
 * @param {Process} process
 * @param {string | null} id
 * @param {string} [label]
 */
export function siteLink(process, id, label) {
  const found = id === null ? undefined : findSite(process, id);
  if (!found) return label;
  const words = label ?? nameOf(found.site).filter(Boolean).join("  ");
  return button({ class: "link" }, () => showSite(found.scope, found.site), words);
}

/**
 * @param {Scope} scope
 * @param {Site} site
 */
export function showSite(scope, site) {
  const { process, resource } = scope;
  const [name, place] = nameOf(site);
  const figures = ALL_MEASURES.filter((measure) => site.amounts[measure].some(Boolean)).map(
    (measure) =>
      element(
        "div",
        {},
        element("dt", {}, MEASURES[measure]),
        element("dd", {}, amountOf(site.amounts[measure], resource)),
      ),
  );
  const facts = (site.facts ?? []).map(([words, id]) =>
    element("li", {}, siteLink(process, id, words)),
  );
  const freers = (site.freers ?? []).flatMap(([amount, stack]) => [
    element("h3", {}, `${amountOf(amount, resource)} freed here`),
    stackList(stack),
  ]);
  const about = [
    text(site.state),
    place,
    site.op !== undefined && `op ${text(site.op)}`,
    `${resource.name} of ${process.program}`,
    site.id && `site ${site.id}`,
  ];
  openPanel(
    name,
    [sign(site.tone), about.filter(Boolean).join(" · ")],
    element("dl", { class: "figures" }, ...figures),
    siteChart(scope, site),
    facts.length > 0 && element("ul", { class: "facts" }, ...facts),
    element("h3", {}, site.others ? "The callers that they share" : "Allocated here"),
    stackList(site.stack),
    ...freers,
    site.rule !== undefined && suppression(text(site.rule)),
  );
  const which = page.processes.length > 1 ? `&process=${page.processes.indexOf(process) + 1}` : "";
  setAddress(site.id ? `site=${site.id}${which}` : "");
}

/** @param {Finding} finding */
export function showFinding(finding) {
  const passages = finding.passages.flatMap(([heading, stack]) => [
    element("h3", {}, heading),
    stack !== null && stackList(stack),
  ]);
  const about = [finding.kind, finding.suppressed].filter(Boolean).join(" · ");
  openPanel(finding.message, [sign(finding.suppressed ? "plain" : "bad"), about], ...passages);
}
