// The menu of colourings, and a legend whose entries select their structures.

const MOST_IN_LEGEND = 100;
const MOST_TICK_LETTERS = 12;

function legendEntry(colour, name, rows, count) {
  const entry = make(
    "button",
    { title: name },
    swatch(colour),
    make("span", { className: "name" }, name),
  );
  entry.append(make("small", {}, thousands(count)));
  entry.onclick = () => {
    const chosen = entry.getAttribute("aria-pressed") !== "true";
    update({ selection: chosen ? rows() : null });
    entry.setAttribute("aria-pressed", chosen);
  };
  return entry;
}

function categoryEntries(column) {
  const matches = filterOf($("legend-filter").value);
  const codes = upTo(column.values.length).filter((code) => matches(captionOf(column, code)));
  const entries = codes.slice(0, MOST_IN_LEGEND).map((code) => {
    const rows = () => membersOf(column, code);
    return legendEntry(
      coloursOf(column)[code],
      captionOf(column, code),
      rows,
      countsOf(column)[code],
    );
  });
  const more = codes.length - entries.length;
  return more
    ? [...entries, make("p", {}, `${thousands(more)} more: filter to find one.`)]
    : entries;
}

// A round number near the middle of a scale; a whole one if the column has no others.
function middleTick(column, { least, most, number }) {
  const middle = number(0.5);
  const place = Math.floor(Math.log10((middle - least) / 2)); // Of its last digit.
  const step = 10 ** (column.numbers.every(Number.isInteger) ? Math.max(place, 0) : place);
  const tick = Number((Math.round(middle / step) * step).toPrecision(12));
  return least < tick && tick < most ? [[tick, String(tick)]] : [];
}

function colourScale(column) {
  const scale = scaleOf(column);
  const ends = [...new Set([scale.least, scale.most])].map((number) => {
    const written = column.values[column.numbers.indexOf(number)];
    return [number, written.length > MOST_TICK_LETTERS ? number.toPrecision(5) : written];
  });
  const ticks = [...ends, ...middleTick(column, scale)].map(([number, text]) =>
    make("span", { style: `bottom: ${100 * scale.share(number)}%` }, text),
  );
  const bar = make("i", { style: `background: linear-gradient(to top, ${VIRIDIS})` });
  return [make("div", { className: "scale" }, bar, make("div", {}, ticks))];
}

function drawLegend() {
  const column = columns.get(state.colour);
  const entries = column.numbers ? colourScale(column) : categoryEntries(column);
  const without = membersOf(column, -1);
  if (without.length)
    entries.push(legendEntry(data.palette.missing, "no value", () => without, without.length));
  $("legend-filter").hidden =
    Boolean(column.numbers) || column.values.length <= data.palette.categories.length;
  $("legend").replaceChildren(...entries);
}

function startLegend() {
  for (const group of new Set(data.columns.map((column) => column.group))) {
    const own = data.columns.filter((column) => column.group === group);
    $("colour").append(
      make(
        "optgroup",
        { label: group },
        own.map((c) => make("option", { value: c.name }, c.title)),
      ),
    );
  }
  const recolour = () => {
    $("colour").value = state.colour;
    $("legend-filter").value = "";
    drawLegend();
  };
  $("colour").onchange = () => update({ colour: $("colour").value });
  $("legend-filter").oninput = drawLegend;
  watch(["colour"], recolour);
  watch(["selection"], () => press($("legend").querySelectorAll("button"), null));
  recolour();
}
