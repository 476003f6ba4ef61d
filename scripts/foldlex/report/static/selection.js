// The selected structures, as a table in the page and as a file.

const SELECTED_PER_PAGE = 10;

// An apostrophe keeps a spreadsheet from running text as a formula, as in foldlex's own tables.
const FORMULA = new RegExp(`^(${data.formula})`);

function tsvCell(value) {
  if (typeof value === "number")
    return Number.isNaN(value) ? "" : String(Number(value.toPrecision(6)));
  const text = FORMULA.test(value) ? `'${value}` : value;
  return /[\t\r\n",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

// `fields` are [name, cell(row)].
function downloadTable(name, fields, rows) {
  const lines = [
    fields.map(([heading]) => heading),
    ...rows.map((row) => fields.map(([, cell]) => cell(row))),
  ];
  const text = lines.map((cells) => `${cells.map(tsvCell).join("\t")}\n`).join("");
  download(name, text, "text/tab-separated-values");
}

function downloadStructures(rows) {
  const fields = [
    ["id", (row) => data.ids[row]],
    ...data.columns.map((column) => [column.name, (row) => valueOf(column, row)]),
    ...coordinates().map((axis, k) => ["xyz"[k], (row) => axis[row]]),
  ];
  downloadTable("selection.tsv", fields, rows);
}

function selectionColumns() {
  // A label shows its broader levels too, so only the download has those.
  const isListed = ({ name }) => !/^(label|transferred)_(class|fold|superfamily)$/.test(name);
  const id = (row) => data.ids[row];
  const ofColumn = (column) => ({
    title: column.title,
    number: Boolean(column.numbers),
    cell: (row) =>
      column.group === "Clusters"
        ? valueOf(column, row)
        : (captionOf(column, column.codes[row]) ?? ""),
    key: (row) => (column.numbers ?? column.values)[column.codes[row]],
  });
  return [{ title: "Id", cell: id, key: id }, ...data.columns.filter(isListed).map(ofColumn)];
}

// The download has the rows that the table has.
function listSelected() {
  const text = $("selection-filter").value.trim();
  const found = text && search(text).best;
  const rows = state.selection.filter((row) => !found || found.has(row));
  const open = (current) => () => update({ current });
  pagedTable($("selection-table"), selectionColumns(), rows, SELECTED_PER_PAGE, open);
  offerDownload(rows, `Download ${thousands(rows.length)} ${rows.length === 1 ? "row" : "rows"}`);
}

function offerDownload(rows, textContent) {
  const onclick = () => downloadStructures(rows);
  Object.assign($("download"), { textContent, disabled: !rows.length, onclick });
}

function drawSelection() {
  const rows = state.selection;
  $("clear").hidden = $("selection").hidden = !rows;
  $("selected").textContent = rows ? `${thousands(rows.length)} selected` : "";
  $("selection-filter").value = "";
  if (rows) listSelected();
  else offerDownload(upTo(data.ids.length), "Download all");
}

function startSelection() {
  $("clear").onclick = () => update({ selection: null });
  $("selection-filter").oninput = listSelected;
  watch(["selection"], drawSelection);
  drawSelection();
}
