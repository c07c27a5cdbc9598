// A table that sorts by any column, and shows its rows a batch at a time.

import { button, element, fill } from "./dom.js";
import { count, number } from "./units.js";

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} name
 * @property {(row: Row) => number | string} value What it sorts by.
 * @property {(row: Row) => import("./dom.js").Child[]} cell
 * @property {boolean} [isNumber]
 * @property {(rows: Row[]) => import("./dom.js").Child[]} [total]
 */

const FIRST_ROWS = 15;
const MORE_ROWS = 100;
const COLLATOR = new Intl.Collator("en", { numeric: true });

/**
 * `rows` come in the order that it has at first, which also decides ties. `show` gives it others.
 * @template Row
 * @param {string} name
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 */
export function table(name, columns, rows) {
  const body = element("tbody");
  const foot = element("tfoot");
  /** @type {{column: Column<Row>, isRising: boolean} | undefined} */
  let order;
  let [given, sorted, limit] = [rows, rows, FIRST_ROWS];
  /** @param {Column<Row>} column */
  const classOf = (column) => (column.isNumber ? "number" : undefined);

  const draw = () => {
    /** @param {Row} row */
    const cells = (row) =>
      columns.map((it) => element("td", { class: classOf(it) }, ...it.cell(row)));
    fill(body, ...sorted.slice(0, limit).map((row) => element("tr", {}, ...cells(row))));
    more.hidden = limit >= sorted.length;
    more.textContent = `Show more (${number(sorted.length - limit)} left)`;
  };
  const more = button({}, () => {
    limit += MORE_ROWS;
    draw();
  });
  const sort = () => {
    sorted = given;
    if (order) {
      const { column, isRising } = order;
      const keyed = given.map((row) => ({ row, key: column.value(row) }));
      keyed.sort(({ key: one }, { key: other }) => {
        const rise = column.isNumber
          ? Number(one) - Number(other)
          : COLLATOR.compare(`${one}`, `${other}`);
        return isRising ? rise : -rise;
      });
      sorted = keyed.map(({ row }) => row);
    }
    draw();
  };
  /** @param {Row[]} rows */
  const show = (rows) => {
    [given, limit] = [rows, FIRST_ROWS];
    const totals = columns.map((column, index) => {
      const content = index === 0 ? [count(rows.length, "row")] : (column.total?.(rows) ?? []);
      return element("td", { class: classOf(column) }, ...content);
    });
    fill(foot, element("tr", {}, ...totals));
    sort();
  };
  const heads = columns.map((column) => {
    const choose = () => {
      order = { column, isRising: order?.column === column ? !order.isRising : !column.isNumber };
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", order.isRising ? "ascending" : "descending");
      sort();
    };
    const head = element(
      "th",
      { scope: "col", class: classOf(column) },
      button({}, choose, column.name),
    );
    return head;
  });
  show(rows);
  const head = element("thead", {}, element("tr", {}, ...heads));
  const made = element("table", { "aria-label": name }, head, body, foot);
  return { node: element("div", {}, element("div", { class: "wide" }, made), more), show };
}
