// The selected structures, as a table in the page and as a file.

const MOST_LISTED = 100;

// An apostrophe keeps a spreadsheet from running text as a formula, as in foldlex's own tables.
const FORMULA = new RegExp(`^(${data.formula})`);

function tsvCell(value) {
  if (typeof value === "number")
    return Number.isNaN(value) ? "" : String(Number(value.toPrecision(6)));
  const text = FORMULA.test(value) ? `'${value}` : value;
  return /[\t\r\n",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

// `fields` are [name, cell(row)].
function downloadTable(download, fields, rows) {
  const lines = [
    fields.map(([name]) => name),
    ...rows.map((row) => fields.map(([, cell]) => cell(row))),
  ];
  const text = lines.map((cells) => `${cells.map(tsvCell).join("\t")}\n`).join("");
  const href = URL.createObjectURL(new Blob([text], { type: "text/tab-separated-values" }));
  make("a", { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function downloadSelection() {
  const fields = [
    ["id", (row) => data.ids[row]],
    ...data.columns.map((column) => [column.name, (row) => valueOf(column, row)]),
    ...coordinates().map((axis, k) => ["xyz"[k], (row) => axis[row]]),
  ];
  downloadTable("selection.tsv", fields, state.selection ?? upTo(data.ids.length));
}

function drawSelection() {
  const rows = state.selection;
  $("clear").hidden = $("selection").hidden = !rows;
  $("selected").textContent = rows ? `${thousands(rows.length)} selected` : "";
  $("download").textContent = rows ? "Download table" : "Download all";
  if (!rows) return;
  const shown = [
    { title: "Id", cell: (row) => data.ids[row] },
    ...data.columns.map((column) => ({ title: column.title, cell: (row) => valueOf(column, row) })),
  ];
  $("selection").replaceChildren(
    table(shown, rows.slice(0, MOST_LISTED), (current) => () => update({ current })),
  );
  if (rows.length > MOST_LISTED) {
    $("selection").append(
      make("p", { className: "caption" }, `The first ${MOST_LISTED}; the download has all.`),
    );
  }
}

function startSelection() {
  $("clear").onclick = () => update({ selection: null });
  $("download").onclick = downloadSelection;
  watch(["selection"], drawSelection);
  drawSelection();
}
