// Each protein's topology, and each alphabet's accuracy by size.

function regionBar(protein) {
  const { offsets, types, type, end } = data.topology;
  const regions = upTo(offsets[protein + 1] - offsets[protein]).map((k) => {
    const at = offsets[protein] + k;
    const start = k ? end[at - 1] + 1 : 1;
    const title = `${types[type[at]].replaceAll("_", " ")}, ${start}–${end[at]}`;
    return make("i", { className: types[type[at]], title, style: `flex: ${end[at] - start + 1}` });
  });
  return make("div", { className: "regions" }, regions);
}

function startTopology() {
  const { ids, classes, counts, codes, helices, lengths, types } = data.topology;
  const shown = [
    { title: "Protein", cell: (row) => ids[row] },
    { title: "Class", cell: (row) => classes[codes[row]] },
    { title: "Helices", number: true, cell: (row) => helices[row] },
    { title: "Length", number: true, cell: (row) => thousands(lengths[row]) },
    { title: "From N- to C-terminus", cell: regionBar },
  ];
  const list = () => {
    const wanted = $("topology-find").value.trim().toLowerCase();
    const code = Number($("topology-class").value);
    const rows = upTo(ids.length).filter(
      (row) => (code < 0 || codes[row] === code) && ids[row].toLowerCase().includes(wanted),
    );
    pagedTable($("topologies"), shown, rows, 12);
  };
  const choices = classes.map((name, value) =>
    make("option", { value }, `${name} (${thousands(counts[value])})`),
  );
  $("topology-class").append(make("option", { value: -1 }, "every class"), ...choices);
  $("topology-key").append(
    ...types.map((name) =>
      make("span", {}, make("i", { className: name }), name.replaceAll("_", " ")),
    ),
  );
  $("topology-find").oninput = $("topology-class").onchange = list;
  list();
}

async function drawAccuracy(rows, number) {
  if (!rows.length) return;
  const [blue, orange] = data.palette.categories;
  const trace = {
    x: rows.map((row) => row.symbols),
    y: rows.map((row) => row.accuracy),
    error_y: {
      array: rows.map((row) => row.standard_error),
      color: "#9db5d8",
      thickness: 1,
      width: 0,
    },
    mode: "lines+markers",
    line: { color: blue, width: 1.5 },
    marker: {
      color: rows.map((row) => (row.chosen ? orange : blue)),
      size: rows.map((row) => (row.chosen ? 11 : 5)),
      opacity: 1,
    },
    hoverinfo: "none",
  };
  const axis = (text) => ({
    title: { text, standoff: 8 },
    gridcolor: GRID,
    zeroline: false,
    automargin: true,
    fixedrange: true,
  });
  const layout = {
    xaxis: axis("symbols"),
    yaxis: axis("balanced accuracy"),
    margin: { l: 48, r: 4, t: 8, b: 0 },
  };
  explainOnHover(await plot($(`curve-${number}`), [trace], layout), ({ pointNumber }) => {
    const row = rows[pointNumber];
    return [`${row.symbols} symbols: ${row.accuracy.toFixed(3)}`, row.alphabet];
  });
}
