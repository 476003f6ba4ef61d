// The clusters' heat map, and the table of what holds each together.

const PLURALS = { family: "families", superfamily: "superfamilies", fold: "folds" };
const pluralOf = (level) => PLURALS[level] ?? `${level} clusters`;
const clusterName = (column, code) => `${column.title} ${captionOf(column, code)}`;

async function drawHeatMap(level) {
  const { heat } = data.levels[level];
  $("heat-card").hidden = !heat;
  if (!heat) return;
  const single = heat.level === "structure";
  const column = columns.get(level);
  const names = Array.from(heat.rows, (row) => (single ? data.ids[row] : captionOf(column, row)));
  const size = names.length;
  $("heat").style.height = `${Math.min(440, 160 + 24 * size)}px`;
  const trace = {
    type: "heatmap",
    z: upTo(size).map((row) => Array.from(heat.cosines.subarray(row * size, (row + 1) * size))),
    zmin: 0,
    zmax: 1,
    xgap: 1,
    ygap: 1,
    colorscale: [0, 0.1, 0.25, 0.5, 1].map((at, k) => [at, DISTANCES.at(-1 - k)]),
    colorbar: { thickness: 8, len: 0.5, outlinewidth: 0 },
    hoverinfo: "none",
  };
  const axis = {
    tickvals: upTo(size),
    ticks: "",
    showgrid: false,
    zeroline: false,
    automargin: true,
    fixedrange: true,
    tickfont: { size: 10 },
    ticklabelstandoff: 3,
  };
  const narrow = $("heat").clientWidth < 420;
  const full = names.map((name) => plain(shortened(name, 18)));
  const xaxis = {
    ...axis,
    ticktext: single ? full : Array.from(heat.rows, (row) => column.values[row]),
    constrain: "domain",
    tickangle: -90,
    showticklabels: !narrow,
  };
  const yaxis = {
    ...axis,
    ticktext: full,
    autorange: "reversed",
    scaleanchor: narrow ? false : "x",
    constrain: "domain",
  };
  const holder = await plot($("heat"), [trace], {
    xaxis,
    yaxis,
    height: $("heat").clientHeight,
    margin: { l: 0, r: 0, t: 8, b: 0 },
  });
  holder.removeAllListeners("plotly_hover");
  holder.removeAllListeners("plotly_unhover");
  explainOnHover(holder, ({ x, y, z }) => [`Cosine ${z.toFixed(2)}`, names[y], names[x]]);
  $("heat-caption").textContent = single
    ? "The cosine between the structures’ search profiles."
    : `The mean cosine of search profiles within and between the ${size} largest ${pluralOf(level)}.`;
}

function drawClusterTable(name) {
  const level = data.levels[name];
  const column = columns.get(name);
  const sizes = countsOf(column);
  const several = (text) => (code) => (sizes[code] > 1 ? text(code) : "");
  const bar = (share) =>
    make("span", { className: "bar" }, make("i", { style: `width: ${100 * share}%` }));
  const mean = (code) => (level.intensity[code] * sizes[code]) / (sizes[code] - 1);
  const nearest = (code) => {
    const [next, score] = [level.next[code], level.nextScore[code].toFixed(2)];
    return next < 0 ? "" : make("small", {}, `${score} to no. ${valueOf(column, next)}`);
  };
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
      cell: (code) => [
        swatch(coloursOf(column)[code]),
        link(captionOf(column, code), () => select(code)),
      ],
    },
    { title: "Size", number: true, cell: (code) => thousands(sizes[code]) },
    {
      title: "Representative",
      cell: (code) => link(data.ids[head(code)], () => showOnMap({ current: head(code) })),
    },
    level.intensity && {
      title: "Mean of pairs",
      cell: (code) => (sizes[code] > 1 ? [bar(mean(code)), mean(code).toFixed(2)] : nearest(code)),
    },
    level.explained && {
      title: "Explains",
      number: true,
      cell: several((code) => percent(level.explained[code])),
    },
    level.patterns && { title: "Patterns", cell: patternsOf },
  ];
  pagedTable($("clusters"), shown.filter(Boolean), upTo(sizes.length), 10);
  const explained = level.explained?.reduce((sum, share) => sum + (share || 0), 0);
  $("clusters-caption").textContent =
    (level.explained
      ? `The mean is of the ${level.of} between different members; one that is alone shows its nearest. ` +
        `The ${pluralOf(name)} together explain ${percent(explained)} of their scatter. `
      : "") +
    (level.patterns
      ? "The patterns are those that its members are richest in, against the whole set."
      : "");
}

async function startFamilies() {
  const names = Object.keys(data.levels);
  const show = (name) => {
    drawClusterTable(name);
    return drawHeatMap(name);
  };
  segments(
    $("level"),
    names.map((name) => [name, columns.get(name).title]),
    names[0],
    show,
  );
  await drawHierarchy();
  await show(names[0]);
}
