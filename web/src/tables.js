// The tables of sites, ops, tensors, ages and findings.

import {
  ALIVE,
  ALL_MEASURES,
  at,
  GROWING,
  LEAKED,
  MEASURES,
  matcher,
  nameOf,
  PEAK,
  page,
  sumOf,
  text,
  whereaboutsOf,
} from "./data.js";
import { button, element, fill, searchBox, sign, switches } from "./dom.js";
import { showFinding, showSite, siteLink } from "./panel.js";
import { table } from "./table.js";
import { count, duration, number, percent, size } from "./units.js";

/**
 * @template Row
 * @typedef {import("./table.js").Column<Row>} Column
 */
/** @typedef {Scope & {weight: Weight}} Setting */

/**
 * It has both bytes and blocks, and sorts by the one that is chosen.
 * @template Row
 * @param {string} name
 * @param {(row: Row) => Amount} amountIn
 * @param {Setting} setting
 * @returns {Column<Row>}
 */
function amountColumn(name, amountIn, { resource, weight }) {
  /** @param {Amount} amount */
  const cell = ([bytes, blocks]) => {
    if (bytes === 0 && blocks === 0) return [element("span", { class: "soft" }, "–")];
    const both = [size(bytes), count(blocks, resource.noun)];
    const [first, second] = weight === 0 ? both : both.reverse();
    return [first, !resource.sizeless && element("small", {}, second)];
  };
  return {
    name,
    isNumber: true,
    value: (row) => amountIn(row)[weight],
    cell: (row) => cell(amountIn(row)),
    total: (rows) => cell(sumOf(rows.map(amountIn))),
  };
}

/**
 * @template Row
 * @param {string} name
 * @param {(row: Row) => string} value
 * @returns {Column<Row>}
 */
function textColumn(name, value) {
  return { name, value, cell: (row) => [value(row)] };
}

/**
 * @template Row
 * @param {string} name
 * @param {(row: Row) => number | null} value
 * @param {(value: number) => string} words
 * @returns {Column<Row>}
 */
function numberColumn(name, value, words) {
  /** @param {number | null} it */
  const cell = (it) => [it === null ? "–" : words(it)];
  return {
    name,
    isNumber: true,
    value: (row) => value(row) ?? -1,
    cell: (row) => cell(value(row)),
  };
}

/**
 * @param {Scope} scope
 * @returns {Column<{site: string | null}>}
 */
function leaderColumn({ process, resource }) {
  const sites = new Map(resource.sites.map((site) => [site.id, site]));
  /** @param {{site: string | null}} row */
  const value = (row) => {
    const site = sites.get(row.site ?? "");
    return site ? nameOf(site).join(" ") : "";
  };
  return { name: "Largest site", value, cell: (row) => [siteLink(process, row.site)] };
}

/**
 * Those that name a site.
 * @param {Scope} scope
 * @returns {Column<Site>[]}
 */
function siteColumns(scope) {
  /** @type {Column<Site>[]} */
  const columns = [
    {
      name: "Site",
      value: (site) => nameOf(site).join(" "),
      cell: (site) => {
        const [name] = nameOf(site);
        const link = button(
          { class: "link" },
          () => showSite(scope, site),
          element("code", {}, name),
        );
        return [link, element("small", {}, whereaboutsOf(site))];
      },
    },
    {
      name: "State",
      value: (site) => text(site.state),
      cell: (site) => [element("span", { class: "state" }, sign(site.tone), text(site.state))],
    },
  ];
  return scope.resource.ops.length > 0
    ? [...columns, textColumn("Op", (site) => text(site.op))]
    : columns;
}

/**
 * @param {string} name
 * @param {Column<Site>[]} columns
 * @param {Site[]} sites
 */
function filteredSites(name, columns, sites) {
  const { node, show } = table(name, columns, sites);
  const filter = searchBox("Filter by function, file, op or id", (words) =>
    show(words ? sites.filter(matcher(words).hasSite) : sites),
  );
  return element("div", {}, element("div", { class: "row" }, filter), node);
}

/**
 * What is wrong comes first, and what a rule accepts or is pruned last.
 * @param {Setting} setting
 */
function worstSites({ resource, weight }) {
  /** @param {Site} site */
  const keyOf = (site) => [
    site.others ? 0 : 1,
    ...[LEAKED, GROWING].map((measure) => site.amounts[measure][weight]),
    site.tone === "unsure" ? 1 : 0,
    site.suppressed ? 0 : 1,
    ...[ALIVE, PEAK, at(ALL_MEASURES, 4)].map((measure) => site.amounts[measure][weight]),
  ];
  const keyed = resource.sites.map((site) => ({ site, key: keyOf(site) }));
  keyed.sort((one, other) => {
    const first = one.key.findIndex((value, index) => value !== other.key[index]);
    return first < 0 ? 0 : at(other.key, first) - at(one.key, first);
  });
  return keyed.map(({ site }) => site);
}

/** @param {Setting} setting */
function sitesTable(setting) {
  const sites = worstSites(setting);
  const measures = ALL_MEASURES.filter((measure) =>
    sites.some((site) => site.amounts[measure].some(Boolean)),
  );
  /** @type {Column<Site>[]} */
  const amounts = measures.map((it) =>
    amountColumn(MEASURES[it], (site) => site.amounts[it], setting),
  );
  return filteredSites("Sites", [...siteColumns(setting), ...amounts], sites);
}

/** @param {Setting} setting */
function agesTable(setting) {
  const sites = worstSites(setting).filter((site) => site.ages);
  /** @type {Column<Site>[]} */
  const ages = page.ages.map((name, age) =>
    amountColumn(name, (site) => site.ages?.[age] ?? [0, 0], setting),
  );
  const seen = ages.filter((_, age) => sites.some((site) => site.ages?.[age]?.[1]));
  /** @type {Column<Site>} */
  const alive = amountColumn(MEASURES[ALIVE], (site) => site.amounts[ALIVE], setting);
  return filteredSites("Ages", [...siteColumns(setting), alive, ...seen], sites);
}

/** @param {Setting} setting */
function opsTable(setting) {
  /** @type {Column<Op>[]} */
  const columns = [
    textColumn("Op", (op) => op.name),
    amountColumn("Alive at end", (op) => op.alive, setting),
    numberColumn("Surviving", (op) => op.alive[1] / (op.made[1] || 1), percent),
    numberColumn("Its own peak", (op) => op.peak, size),
    amountColumn("Allocated", (op) => op.made, setting),
    amountColumn("Freed", (op) => op.freed, setting),
    leaderColumn(setting),
  ];
  return table("Ops", columns, setting.resource.ops).node;
}

/** @param {Setting} setting */
function tensorsTable(setting) {
  /** @type {Column<Shape>[]} */
  const columns = [
    textColumn("Shape", (it) => it.shape),
    textColumn("Dtype", (it) => it.dtype),
    textColumn("Device", (it) => it.device),
    amountColumn("Alive at end", (it) => it.alive, setting),
    leaderColumn(setting),
  ];
  return table("Tensors", columns, setting.resource.shapes).node;
}

/** @param {Setting} setting */
function findingsTable({ process }) {
  /** @type {Column<Finding>[]} */
  const columns = [
    {
      name: "Finding",
      value: (it) => it.message,
      cell: (it) => [
        button({ class: "link" }, () => showFinding(it), it.message),
        element("small", {}, it.origin),
      ],
    },
    {
      name: "Kind",
      value: (it) => it.kind,
      cell: (it) => [
        element("span", { class: "state" }, sign(it.suppressed ? "plain" : "bad"), it.kind),
        it.suppressed && element("small", {}, it.suppressed),
      ],
    },
    numberColumn("Times", (it) => it.count, number),
    numberColumn("First at", (it) => it.seconds, duration),
  ];
  return table("Findings", columns, process.findings).node;
}

/** @param {Scope} scope */
export function tablesSection(scope) {
  const { process, resource } = scope;
  const all = [
    { name: "Sites", rows: resource.sites.length, make: sitesTable },
    { name: "Ops", rows: resource.ops.length, make: opsTable },
    { name: "Tensors", rows: resource.shapes.length, make: tensorsTable },
    { name: "Ages", rows: resource.sites.filter((site) => site.ages).length, make: agesTable },
    { name: "Findings", rows: process.findings.length, make: findingsTable },
  ];
  const tabs = all.filter(({ rows }, index) => rows > 0 || index === 0);
  /** @type {Setting} */
  const setting = { ...scope, weight: page.byCount || resource.sizeless ? 1 : 0 };
  const holder = element("div");
  let chosen = 0;
  /** @param {number} index */
  const choose = (index) => {
    chosen = index;
    fill(holder, at(tabs, index).make({ ...setting }));
  };
  choose(0);
  /** @param {number} index */
  const weigh = (index) => {
    setting.weight = index ? 1 : 0;
    choose(chosen);
  };
  return element(
    "section",
    { class: "card", id: "tables" },
    element("h2", {}, "Tables"),
    element(
      "div",
      { class: "row" },
      switches(
        "Table",
        tabs.map(({ name }) => name),
        0,
        choose,
      ),
      !resource.sizeless && switches("Sort amounts by", ["Bytes", "Count"], setting.weight, weigh),
    ),
    holder,
  );
}
