// Tables, which may be long enough to be paged and sorted.

const alignmentClass = (column) => (column.number ? "number" : "");

function tableHead(columns) {
  const cells = columns.map((column) =>
    make("th", { className: alignmentClass(column), title: column.help ?? "" }, column.title),
  );
  return make("thead", {}, make("tr", {}, cells));
}

function tableLine(columns, row, actionOf) {
  const cells = columns.map((column) => {
    const cell = make("td", { className: alignmentClass(column) }, column.cell(row));
    return Object.assign(cell, { title: cell.textContent });
  });
  const line = make("tr", {}, cells);
  const act = actionOf?.(row);
  if (act) {
    line.tabIndex = 0;
    line.onclick = () => act(line);
    line.onkeydown = (event) => {
      if (event.target !== line || !["Enter", " "].includes(event.key)) return;
      event.preventDefault();
      act(line);
    };
  }
  return line;
}

// `columns` are { title, cell(row), number?, help? }. `actionOf(row)` may give what a click does.
function table(columns, rows, actionOf) {
  const lines = Array.from(rows, (row) => tableLine(columns, row, actionOf));
  return make("table", {}, tableHead(columns), make("tbody", {}, lines));
}

// Buttons that turn through `count` things, `size` at a time, by calling `show(first, end)`.
function pager(count, size, show) {
  const [place, previous, next] = [
    make("span"),
    make("button", {}, "Previous"),
    make("button", {}, "Next"),
  ];
  const turnTo = (first) => {
    const end = Math.min(first + size, count);
    place.textContent = `${thousands(first + 1)}–${thousands(end)} of ${thousands(count)}`;
    Object.assign(previous, { disabled: !first, onclick: () => turnTo(first - size) });
    Object.assign(next, { disabled: end === count, onclick: () => turnTo(end) });
    return show(first, end);
  };
  const element = make("div", { className: "pager", hidden: count <= size }, place, previous, next);
  return { element, turnTo };
}

const byText = new Intl.Collator("en", { numeric: true }).compare; // c.1.2 comes before c.1.10.

// `direction` is 1 or -1. Rows without a value come last either way.
function sortedBy(rows, key, direction) {
  const keyed = Array.from(rows, (row) => ({ row, value: key(row) }));
  const isBlank = ({ value }) => value == null || value === "" || Number.isNaN(value);
  const compare = (a, b) => (typeof a === "number" ? a - b : byText(a, b));
  const filled = keyed.filter((entry) => !isBlank(entry));
  filled.sort((a, b) => direction * compare(a.value, b.value));
  return [...filled, ...keyed.filter(isBlank)].map(({ row }) => row);
}

// Columns that are sorted by what they show.
const textColumn = (title, key) => ({ title, key, cell: key });
const countColumn = (title, key) => ({ title, key, number: true, cell: (x) => thousands(key(x)) });

// A `table` of `size` rows at a time. A column that has `key(row)` can be sorted by it.
function pagedTable(holder, columns, rows, size, actionOf) {
  const [head, body] = [tableHead(columns), make("tbody")];
  let ordered = Array.from(rows);
  const pages = pager(rows.length, size, (first, end) =>
    body.replaceChildren(
      ...ordered.slice(first, end).map((row) => tableLine(columns, row, actionOf)),
    ),
  );
  const headings = [...head.querySelectorAll("th")];
  const sort = (column, heading) => {
    const rising = heading.ariaSort ? heading.ariaSort === "descending" : !column.number;
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = rising ? "ascending" : "descending";
    ordered = sortedBy(rows, column.key, rising ? 1 : -1);
    pages.turnTo(0);
  };
  columns.forEach((column, k) => {
    const onclick = () => sort(column, headings[k]);
    if (column.key) headings[k].replaceChildren(make("button", { onclick }, column.title));
  });
  pages.turnTo(0);
  holder.replaceChildren(
    make("div", { className: "wide" }, make("table", {}, head, body)),
    rows.length ? pages.element : make("p", { className: "caption" }, "Nothing matches."),
  );
}
