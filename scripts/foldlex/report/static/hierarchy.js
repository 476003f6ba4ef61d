// The clusters as an icicle, from broad to narrow, a few of the broadest at a time.

const MOST_IN_HIERARCHY = 20;
const NARROWEST = 4; // Pixels.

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

const broadToNarrow = () =>
  Object.keys(data.levels)
    .reverse()
    .map((name) => columns.get(name));

let topsShown = []; // Codes of the broadest level.

async function drawHierarchy() {
  if (!topsShown.length) return;
  const levels = broadToNarrow();
  const members = upTo(data.ids.length).filter((row) => topsShown.includes(levels[0].codes[row]));
  const pixelsEach = ($("hierarchy").clientWidth - 84) / members.length;
  const root = { id: "root", parent: "", depth: -1, code: null, rows: members }; // The style hides it.
  const all = [root, ...hierarchyNodes(levels, members, NARROWEST / pixelsEach, root)];
  const nodes = new Map(all.slice(1).map((node) => [node.id, node]));
  const labelOf = ({ column, code, rows }) => {
    if (code === null) return "…";
    const letters = Math.floor((pixelsEach * rows.length) / 7.5);
    const [number, name] = captionOf(column, code).split(/ · (.*)/s);
    // Where there is no room for a label's name, its code may still fit.
    const text = letters < 12 ? name.split(": ")[0] : fittedCaption(name, letters);
    return text.length > letters ? number : `${number}<br>${plain(text)}`;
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
    width: $("hierarchy").clientWidth,
    height: 54 * rows,
    margin: { l: 84, r: 0, t: 0, b: 0 },
    uniformtext: { minsize: 10, mode: "hide" },
  };
  const holder = await plot($("hierarchy"), [trace], { ...layout, annotations });
  explainOnHover(holder, ({ id }) => {
    const node = nodes.get(id);
    return node ? [node.name, `${thousands(node.rows.length)} structures`] : ["All"];
  });
  holder.removeAllListeners("plotly_icicleclick");
  holder.on("plotly_icicleclick", ({ points: [{ id }] }) => {
    if (nodes.has(id)) showOnMap({ selection: nodes.get(id).rows, current: nodes.get(id).rows[0] });
    return false;
  });
}

// Turn through the broadest clusters that hold any of these clusters of `column`.
async function pageHierarchy(column, codes) {
  const [broadest] = broadToNarrow();
  const wanted = new Set(codes);
  const holding = new Set(broadest.codes.filter((_, row) => wanted.has(column.codes[row])));
  const tops = upTo(broadest.values.length).filter((code) => holding.has(code));
  const pages = pager(tops.length, MOST_IN_HIERARCHY, (first, end) => {
    topsShown = tops.slice(first, end);
    return drawHierarchy();
  });
  $("hierarchy-pager").replaceChildren(pages.element);
  $("hierarchy").hidden = !tops.length;
  $("hierarchy-caption").textContent = tops.length
    ? `The ${pluralOf(broadest.name)}, from the largest, each as wide as it has members. A cluster is named by ` +
      "a label that most members have, or else by its representative. Click one to see it on the map."
    : "Nothing matches.";
  await pages.turnTo(0);
}
