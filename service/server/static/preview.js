// What the service read: the file's shape and notation, its first rows, and any warnings about it.

import { find, showRows } from "./dom.js";
import { showWarnings } from "./messages.js";
import { cell, counted, joined, quoted } from "./text.js";

const MOST_COLUMNS = 200;
const DECIMALS = { ".": "decimal point", ",": "decimal comma" };
const ORDERS = { dmy: "day, month, year", mdy: "month, day, year", ymd: "year, month, day" };

const section = find("#preview");

export function showPreview({ n_rows: rows, columns, sheet, decimal, date_order: order, warnings }) {
  find("[role=status]", section).textContent = joined(
    `${counted(rows, "row")} and ${counted(columns.length, "column")}`,
    sheet !== null && `sheet ${quoted(sheet)}`,
    DECIMALS[decimal],
    order && `dates written as ${ORDERS[order]}`,
    columns.length > MOST_COLUMNS && `the first ${MOST_COLUMNS} columns are shown`,
  );
  const shown = columns.slice(0, MOST_COLUMNS).filter(({ first }) => first);
  showRows(
    find("table", section),
    shown.map(({ name, first, unit }) => ({ name, cells: first.map((value) => cell(value, unit)) })),
  );
  showWarnings(find(".notices", section), warnings, find("#fit"));
}
