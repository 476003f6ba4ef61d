// The map: structures as dots, and on the SVD axes the patterns too.

const MOST_AS_SVG = 1500; // Below this, SVG is sharper and starts sooner than WebGL.
const [NAMED_PATTERNS, MOST_NAMED] = [8, 12];
const MOST_CLICK_TRAVEL = 4; // Pixels.
const CAPTIONS = {
  neighbours: "Structures with like search profiles lie together; long distances mean little.",
  svd:
    "Singular vectors of the pattern profiles; the first mostly follows length. Crosses are the " +
    "patterns, rescaled: a structure lies towards those that it is rich in.",
};
let drawn = []; // For each trace, its structures; the patterns' trace has none.

const isSolid = () => state.dimensions === "3";
const axisNumbers = () => (isSolid() ? [0, 1, 2] : [...state.axes].map(Number));
const byAxis = (values) => Object.fromEntries(values.map((value, k) => ["xyz"[k], value]));

function coordinates() {
  const space = data.spaces[state.space];
  return space?.[state.dimensions] ?? (space ? axisNumbers().map((k) => space[3][k]) : []);
}

function dotTraces(axes, type) {
  const column = columns.get(state.colour);
  const colours = coloursOf(column);
  const { other, missing } = data.palette;
  const selected = state.selection && new Set(state.selection);
  // Traces are drawn in this order: what is not selected, then the greys, then colours.
  const groups = new Map([null, missing, other].map((colour) => [colour, []]));
  for (const colour of colours) groups.set(colour, []);
  for (let row = 0; row < data.ids.length; row++) {
    const colour = selected && !selected.has(row) ? null : (colours[column.codes[row]] ?? missing);
    if (!Number.isNaN(axes[0][row])) groups.get(colour).push(row);
  }
  const size = Math.max(2.5, Math.min(14, 27 / data.ids.length ** 0.21)) * (isSolid() ? 0.45 : 1);
  const filled = [...groups].filter(([, rows]) => rows.length);
  drawn = filled.map(([, rows]) => rows);
  const named = (rows) => {
    const text = rows.map((row) => plain(shortened(data.ids[row], 30)));
    return { mode: "markers+text", text, textposition: "bottom center" };
  };
  return filled.map(([colour, rows]) => ({
    type,
    ...(data.ids.length > MOST_NAMED ? { mode: "markers" } : named(rows)),
    hoverinfo: "none",
    ...byAxis(axes.map((axis) => Float32Array.from(rows, (row) => axis[row]))),
    marker: {
      color:
        colour === null ? "#dfe3e8" : selected && [other, missing].includes(colour) ? SOFT : colour,
      size: !selected ? size : colour ? Math.max(size, isSolid() ? 3 : 5) : 0.7 * size,
      line: { width: type === "scatter" ? 0.6 : 0, color: "white" },
    },
  }));
}

function patternTrace(axes, type) {
  const units = axisNumbers().map((k) => {
    const reach = Math.max(...data.patterns.axes[k].map(Math.abs)) || 1;
    return data.patterns.axes[k].map((place) => place / reach);
  });
  // Each name goes to the pattern farthest from those named, so that none overlap.
  const text = Array.from(units[0], () => "");
  let gaps = Array.from(units[0], (_, k) => Math.hypot(...units.map((unit) => unit[k])));
  for (let count = 0; count < NAMED_PATTERNS && Math.max(...gaps) > 0.3; count++) {
    const far = gaps.indexOf(Math.max(...gaps));
    text[far] = String(far + 1);
    gaps = gaps.map((gap, k) =>
      Math.min(gap, Math.hypot(...units.map((unit) => unit[k] - unit[far]))),
    );
  }
  const stretched = units.map((unit, k) => {
    const sizes = axes[k].filter(Number.isFinite).map(Math.abs).sort();
    return unit.map((place) => place * sizes[Math.floor(0.99 * sizes.length)]);
  });
  const marker = isSolid()
    ? { symbol: "cross", size: 4, color: INK }
    : { symbol: "cross-thin", size: 5, line: { width: 0.8, color: "#1d273399" } };
  const names = { text, textposition: "top right", textfont: { color: INK } };
  type = type === "scattergl" ? "scatter" : type;
  return { type, mode: "markers+text", hoverinfo: "none", ...byAxis(stretched), marker, ...names };
}

function currentLabel() {
  const place = coordinates().map((axis) => axis[state.current]);
  if (!Number.isFinite(place[0])) return [];
  const box = { bgcolor: INK, borderpad: 3, font: { color: "white" } };
  const arrow = { arrowcolor: INK, arrowwidth: 1.2, arrowhead: 0, ax: 0, ay: -28, standoff: 3 };
  return [
    { ...byAxis(place), text: plain(shortened(data.ids[state.current], 30)), ...box, ...arrow },
  ];
}

let draws = 0;
function mapLayout(traces) {
  const named = state.space === "svd";
  const axes = axisNumbers().map((number, k) => ({
    title: { text: named ? `axis ${number + 1}` : "" },
    visible: named || isSolid(),
    showticklabels: named,
    range: view?.ranges?.[k].slice() ?? wholeRange(...traces.map((trace) => trace["xyz"[k]])),
    gridcolor: GRID,
    zerolinecolor: "#d5dae1",
    showspikes: false,
    automargin: true,
  }));
  const { clientWidth: width, clientHeight: height } = $("plot");
  const shared = { width, height, margin: { l: 0, r: 0, t: 0, b: 0 }, hovermode: "closest" };
  const [xaxis, yaxis, zaxis] = axes;
  const annotations = currentLabel();
  if (isSolid()) {
    const camera = view?.camera ?? wholeCamera();
    return { ...shared, scene: { xaxis, yaxis, zaxis, aspectmode: "cube", annotations, camera } };
  }
  if (!named) yaxis.scaleanchor = "x";
  // The colours show what is selected, so Plotly is to forget its own outline.
  const selecting = { dragmode: state.tool, selections: [], selectionrevision: ++draws };
  return { ...shared, xaxis, yaxis, annotations, ...selecting };
}

function drawMap() {
  const axes = coordinates();
  const many = data.ids.length > MOST_AS_SVG && canUseWebGL();
  const type = isSolid() ? "scatter3d" : many ? "scattergl" : "scatter";
  const traces = dotTraces(axes, type);
  const absent = data.ids.length - drawn.reduce((sum, rows) => sum + rows.length, 0);
  if (state.space === "svd") traces.push(patternTrace(axes, type));
  $("map-caption").textContent =
    `${CAPTIONS[state.space]} Click a dot to see it.` +
    (absent ? ` Too short or disordered to be placed: ${thousands(absent)}.` : "");
  $("axes").hidden = state.space !== "svd" || isSolid();
  $("tool").hidden = isSolid();
  return plot($("plot"), traces, mapLayout(traces));
}

function describeDot({ curveNumber, pointNumber }) {
  if (!drawn[curveNumber]) return describePattern(pointNumber);
  const row = drawn[curveNumber][pointNumber];
  const told = [...new Set([state.colour, "label", "transferred_label", "length"])].map((name) =>
    columns.get(name),
  );
  const known = told.filter((column) => column?.codes[row] >= 0);
  return [
    data.ids[row],
    ...known.map((c) => `${c.title}: ${shortened(captionOf(c, c.codes[row]), 80)}`),
  ];
}

function resetView() {
  view = null;
  drawMap();
}

// Move the view to what was chosen, and draw no more than has changed.
function followChoice(changes) {
  if (changes.space || changes.dimensions || changes.axes) view = null;
  if (changes.selection && isSolid()) stepBack();
  const chosen = changes.selection ?? ("current" in changes ? [state.current] : []);
  const moved = bringIntoView(chosen);
  if (moved || Object.keys(changes).some((key) => key !== "current")) return drawMap();
  Plotly.relayout($("plot"), isSolid() ? "scene.annotations" : "annotations", currentLabel());
}

function openDot({ curveNumber, pointNumber }) {
  const current = drawn[curveNumber]?.[pointNumber];
  // Plotly must finish with an event before the plot is changed.
  setTimeout(() => (current === undefined ? goToPattern(pointNumber) : update({ current })));
}

// In 3-D, Plotly reports a click as soon as a button is down, so a drag would count as one.
function openDotsOnClick(holder) {
  let [pointed, pressed] = [null, null];
  holder.on("plotly_hover", ({ points }) => (pointed = points[0]));
  holder.on("plotly_unhover", () => (pointed = null));
  holder.on("plotly_click", ({ points }) =>
    isSolid() ? (pointed = points[0]) : openDot(points[0]),
  );
  holder.addEventListener("pointerdown", (event) => (pressed = event));
  holder.addEventListener("pointerup", ({ x, y }) => {
    const stayed = pressed && Math.hypot(x - pressed.x, y - pressed.y) < MOST_CLICK_TRAVEL;
    if (isSolid() && pointed && stayed) openDot(pointed);
  });
}

async function startMap() {
  const choose = (key, choices) =>
    segments($(key), choices, state[key], (x) => update({ [key]: x }));
  const spaces = { neighbours: "Neighbours", svd: "SVD axes" };
  choose(
    "space",
    Object.keys(data.spaces).map((name) => [name, spaces[name]]),
  );
  choose("dimensions", [
    ["2", "2-D"],
    ["3", "3-D"],
  ]);
  choose("axes", [
    ["01", "1 × 2"],
    ["02", "1 × 3"],
    ["12", "2 × 3"],
  ]);
  choose("tool", [
    ["lasso", "Lasso"],
    ["select", "Box"],
    ["zoom", "Zoom"],
    ["pan", "Pan"],
  ]);
  if (!state.space) return $("plot").append("This run has no map.");
  $("reset").onclick = resetView;

  const holder = await drawMap();
  watch(["colour", "space", "dimensions", "axes", "tool", "selection", "current"], followChoice);
  onResize(holder, drawMap);
  explainOnHover(holder, describeDot);
  openDotsOnClick(holder);
  holder.on("plotly_relayout", (changes) => rememberView(changes, holder.layout));
  holder.on("plotly_doubleclick", () => setTimeout(resetView));
  holder.on("plotly_selected", (event) => {
    if (!event?.range && !event?.lassoPoints) return;
    const rows = event.points.flatMap(
      (point) => drawn[point.curveNumber]?.[point.pointNumber] ?? [],
    );
    setTimeout(() => update({ selection: rows.length ? rows.sort((a, b) => a - b) : null }));
  });
}
