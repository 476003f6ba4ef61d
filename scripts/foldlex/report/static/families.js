// The clusters' heat map, and the table of what holds each together.

const PLURALS = { family: "families", superfamily: "superfamilies", fold: "folds" };
const pluralOf = (level) => PLURALS[level] ?? `${level} clusters`;
const clusterName = (column, code) => `${column.title} ${captionOf(column, code)}`;

// In pixels: the room that a label needs, its letters' width, and the most for a cell and for all.
const [HEAT_LABEL_SIZE, HEAT_LETTER_WIDTH, HEAT_CELL_SIZE, HEAT_SIZE] = [11, 6.5, 24, 480];
const HEAT_COLOURS = [0, 0.1, 0.25, 0.5, 1].map((at, k) => [at, DISTANCES.at(-1 - k)]);

// A named label loses the end of its name, but an id keeps its own end.
const fittedCaption = (text, most) =>
  text.includes(": ") && text.length > most ? `${text.slice(0, most - 1)}…` : shortened(text, most);

async function drawHeatMap(level) {
  const { heat } = data.levels[level];
  $("heat-card").hidden = !heat;
  if (!heat) return;
  const single = heat.level === "structure";
  const column = columns.get(level);
  const names = Array.from(heat.rows, (row) => (single ? data.ids[row] : captionOf(column, row)));
  const size = names.length;
  const letters = $("heat").clientWidth > 800 ? 46 : 23;
  const room = letters * HEAT_LETTER_WIDTH;
  const margin = { l: room, r: 0, t: 8, b: single ? 150 : 34 };
  const side = Math.min($("heat").clientWidth - room, HEAT_SIZE);
  const cellWidth = Math.min(side / size, HEAT_CELL_SIZE);
  const cellHeight = Math.max(cellWidth, HEAT_LABEL_SIZE);
  const trace = {
    type: "heatmap",
    z: upTo(size).map((row) => Array.from(heat.cosines.subarray(row * size, (row + 1) * size))),
    zmin: 0,
    zmax: 1,
    xgap: 1,
    ygap: 1,
    colorscale: HEAT_COLOURS,
    showscale: false,
    hoverinfo: "none",
  };
  const axis = {
    tickvals: upTo(size),
    ticks: "",
    showgrid: false,
    zeroline: false,
    fixedrange: true,
    tickfont: { size: 10 },
    ticklabelstandoff: 3,
  };
  const fitted = (most) => names.map((name) => plain(fittedCaption(name, most)));
  const xaxis = {
    ...axis,
    ticktext: single ? fitted(23) : Array.from(heat.rows, (row) => column.values[row]),
    tickangle: -90,
    showticklabels: cellWidth >= HEAT_LABEL_SIZE,
  };
  const holder = await plot($("heat"), [trace], {
    xaxis,
    yaxis: { ...axis, ticktext: fitted(letters), autorange: "reversed" },
    width: margin.l + size * cellWidth,
    height: margin.t + size * cellHeight + margin.b,
    margin,
  });
  explainOnHover(holder, ({ x, y, z }) => [`Cosine ${z.toFixed(2)}`, names[y], names[x]]);
  $("heat-caption").textContent = single
    ? "The cosine between the structures’ search profiles."
    : `The mean cosine of search profiles within and between the ${size} largest ${pluralOf(level)}.`;
}

function nearestCell(name, code) {
  const { next, nextScore, nextIsCosine } = data.levels[name];
  if (next[code] < 0) return "";
  const figure = `${nextIsCosine[code] ? "cosine " : ""}${nextScore[code].toFixed(2)}`;
  const onclick = () => showOnMap({ current: next[code] });
  return make(
    "small",
    {},
    `${figure} to `,
    link(`no. ${valueOf(columns.get(name), next[code])}`, onclick),
  );
}

// The clusters that the text in the box names, or that have a member which it finds.
function clustersSought(column) {
  const text = $("cluster-filter").value.trim();
  const codes = upTo(column.values.length);
  if (!text) return codes;
  if (column.values.includes(text)) return [column.values.indexOf(text)];
  const found = new Set(Array.from(search(text).best.keys(), (row) => column.codes[row]));
  return codes.filter((code) => found.has(code));
}

function drawClusterTable(name, codes) {
  const level = data.levels[name];
  const column = columns.get(name);
  const sizes = countsOf(column);
  const several = (text) => (code) => (sizes[code] > 1 ? text(code) : "");
  const bar = (share) =>
    make("span", { className: "bar" }, make("i", { style: `width: ${100 * share}%` }));
  const mean = (code) => (level.intensity[code] * sizes[code]) / (sizes[code] - 1);
  const head = (code) => level.representatives[code];
  const select = (code) =>
    showOnMap({ colour: name, selection: membersOf(column, code), current: head(code) });
  const patternsOf = (code) => {
    const each = level.patterns.length / sizes.length;
    return [...level.patterns.subarray(each * code, each * (code + 1))]
      .filter((k) => k >= 0)
      .map(patternButton);
  };
  const shown = [
    {
      title: column.title,
      key: (code) => captionOf(column, code).replace(/^\d+ · /, ""),
      cell: (code) => [
        swatch(coloursOf(column)[code]),
        link(captionOf(column, code), () => select(code)),
      ],
    },
    {
      title: "Size",
      number: true,
      key: (code) => sizes[code],
      cell: (code) => thousands(sizes[code]),
    },
    {
      title: "Representative",
      key: (code) => data.ids[head(code)],
      cell: (code) => link(data.ids[head(code)], () => showOnMap({ current: head(code) })),
    },
    level.intensity && {
      title: "Mean of pairs",
      key: several(mean),
      cell: (code) =>
        sizes[code] > 1 ? [bar(mean(code)), mean(code).toFixed(2)] : nearestCell(name, code),
    },
    level.explained && {
      title: "Explains",
      number: true,
      key: several((code) => level.explained[code]),
      cell: several((code) => percent(level.explained[code])),
    },
    level.patterns && { title: "Patterns", cell: patternsOf },
  ];
  pagedTable($("clusters"), shown.filter(Boolean), codes, 10);
  const explained = level.explained?.reduce((sum, share) => sum + (share || 0), 0);
  $("clusters-caption").textContent =
    (level.explained
      ? `The mean is of the ${level.of} between different members; one that is alone shows its nearest, ` +
        "by a hit’s score or else by the cosine of search profiles. " +
        `The ${pluralOf(name)} together explain ${percent(explained)} of their scatter. `
      : "") +
    (level.patterns
      ? "The patterns are those that its members are richest in, against the whole set."
      : "");
}

async function startFamilies() {
  const names = Object.keys(data.levels);
  let level = names[0];
  const list = () => {
    const codes = clustersSought(columns.get(level));
    drawClusterTable(level, codes);
    return pageHierarchy(columns.get(level), codes);
  };
  const show = (name) => {
    level = name;
    return Promise.all([list(), drawHeatMap(level)]);
  };
  segments(
    $("level"),
    names.map((name) => [name, columns.get(name).title]),
    level,
    show,
  );
  $("cluster-filter").oninput = list;
  const stops = HEAT_COLOURS.map(([at, colour]) => `${colour} ${100 * at}%`);
  $("heat-ramp").style.background = `linear-gradient(to right, ${stops})`;
  await show(level);
  onResize($("hierarchy"), drawHierarchy);
  onResize($("heat"), () => drawHeatMap(level));
}
