// The run's data, and what the reader has chosen. A structure is its row in `data.ids`.

const data = await unpack("data");
const columns = new Map((data.columns ?? []).map((column) => [column.name, column]));
const state = {
  colour: data.colour,
  space: Object.keys(data.spaces ?? {})[0],
  dimensions: "2",
  axes: "01",
  tool: "lasso",
  selection: null, // Structures, or null for no selection.
  current: null, // The structure in the panel.
};
const watchers = [];

function watch(keys, react) {
  watchers.push({ keys, react });
}

function update(changes) {
  Object.assign(state, changes);
  for (const { keys, react } of watchers) if (keys.some((key) => key in changes)) react(changes);
}

function showOnMap(changes) {
  update(changes);
  $("map").scrollIntoView();
}

const valueOf = (column, row) => column.values[column.codes[row]] ?? "";
const captionOf = (column, code) => column.captions[code] ?? column.values[code];
const membersOf = (column, code) =>
  upTo(data.ids.length).filter((row) => column.codes[row] === code);

function countsOf(column) {
  if (!column.counts) {
    column.counts = new Int32Array(column.values.length);
    for (const code of column.codes) if (code >= 0) column.counts[code]++;
  }
  return column.counts;
}
