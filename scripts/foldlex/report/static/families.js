// The hierarchy of clusters, their heat map, and the table of what holds each together.

const MOST_IN_HIERARCHY = 20;
const NARROWEST = 4; // Pixels.
const PLURALS = { family: "families", superfamily: "superfamilies", fold: "folds" };
const pluralOf = (level) => PLURALS[level] ?? `${level} clusters`;
const clusterName = (column, code) => `${column.title} ${captionOf(column, code)}`;

// The broadest clusters' members, split level by level; so levels need not nest. Clusters of
// fewer than `least` members make one node, which has no `code`.
function hierarchyNodes(levels, rows, least, parent) {
  const depth = parent.depth + 1;
  const column = levels[depth];
  if (!column) return [];
  const groups = new Map();
  for (const row of rows)
    groups.get(column.codes[row])?.push(row) ?? groups.set(column.codes[row], [row]);
  const sorted = [...groups].sort(([a], [b]) => a - b);
  const small = depth ? sorted.filter(([, some]) => some.length < least) : [];
  const kept = small.length > 1 ? sorted.filter((group) => !small.includes(group)) : sorted;
  if (small.length > 1) kept.push([null, small.flatMap(([, some]) => some)]);
  return kept.flatMap(([code, some]) => {
    const node = {
      id: `${parent.id}/${code}`,
      parent: parent.id,
      depth,
      top: parent.top ?? code,
      column,
      code,
      rows: some,
    };
    node.name =
      code === null
        ? `${thousands(small.length)} small ${pluralOf(column.name)}`
        : clusterName(column, code);
    return [node, ...hierarchyNodes(levels, some, code === null ? Infinity : least, node)];
  });
}

async function drawHierarchy() {
  const levels = Object.keys(data.levels)
    .reverse()
    .map((name) => columns.get(name));
  const members = upTo(data.ids.length).filter(
    (row) => levels[0].codes[row] >= 0 && levels[0].codes[row] < MOST_IN_HIERARCHY,
  );
  const pixelsEach = ($("hierarchy").clientWidth - 84) / members.length;
  const root = { id: "root", parent: "", depth: -1, code: null, rows: members }; // The style hides it.
  const all = [root, ...hierarchyNodes(levels, members, NARROWEST / pixelsEach, root)];
  const nodes = new Map(all.slice(1).map((node) => [node.id, node]));
  const labelOf = ({ column, code, rows }) => {
    if (code === null) return "…";
    const letters = Math.floor((pixelsEach * rows.length) / 7.5);
    const [number, name] = captionOf(column, code).split(/ · (.*)/s);
    return letters < Math.min(name.length, 9)
      ? number
      : `${number}<br>${plain(shortened(name, letters))}`;
  };
  const trace = {
    type: "icicle",
    ids: all.map((node) => node.id),
    parents: all.map((node) => node.parent),
    values: all.map((node) => node.rows.length),
    labels: all.map(labelOf),
    marker: {
      colors: all.map(({ top, depth }) =>
        paler(coloursOf(levels[0])[top ?? 0], 0.4 + 0.18 * depth),
      ),
      line: { width: 0.5, color: "white" },
    },
    branchvalues: "total",
    leaf: { opacity: 1 },
    sort: false,
    tiling: { orientation: "v" },
    pathbar: { visible: false },
    textposition: "middle center",
    textfont: { color: INK, size: 10 },
    hoverinfo: "none",
  };
  const rows = levels.length + 1;
  const annotations = levels.map((column, k) => ({
    text: column.title,
    x: 0,
    y: 1 - (k + 1.5) / rows,
    xanchor: "right",
    yanchor: "middle",
    xshift: -6,
    showarrow: false,
  }));
  const layout = {
    height: 54 * rows,
    margin: { l: 84, r: 0, t: 0, b: 0 },
    uniformtext: { minsize: 10, mode: "hide" },
  };
  const holder = await plot($("hierarchy"), [trace], { ...layout, annotations });
  explainOnHover(holder, ({ id }) => {
    const node = nodes.get(id);
    return node ? [node.name, `${thousands(node.rows.length)} structures`] : ["All"];
  });
  holder.on("plotly_icicleclick", ({ points: [{ id }] }) => {
    if (nodes.has(id)) showOnMap({ selection: nodes.get(id).rows, current: nodes.get(id).rows[0] });
    return false;
  });
  const count = levels[0].values.length;
  const which =
    count > MOST_IN_HIERARCHY ? `The ${MOST_IN_HIERARCHY} largest of ${thousands(count)}` : "All";
  $("hierarchy-caption").textContent =
    `${which} ${pluralOf(levels[0].name)}, each as wide as it has members. A cluster is named by the label ` +
    "that most members have, or else by its representative. Click one to see it on the map.";
}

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
      title: "Intensity",
      cell: several((code) => [bar(level.intensity[code]), level.intensity[code].toFixed(2)]),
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
      ? `Intensity is the mean of the ${level.of} over a cluster’s size² pairs, with 0 on the diagonal. ` +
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
