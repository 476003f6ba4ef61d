// Each protein's topology, and each alphabet's accuracy by size.

function regionsOf(protein) {
  const { offsets, types, type, end, confidence, signalTypes, barrels } = data.topology;
  const details = { signal_peptide: signalTypes[protein], no_helix: barrels[protein] && "β-barrel" };
  return upTo(offsets[protein + 1] - offsets[protein]).map((k) => {
    const at = offsets[protein] + k;
    const start = k ? end[at - 1] + 1 : 1;
    const detail = details[types[type[at]]];
    return {
      type: types[type[at]],
      name: types[type[at]].replaceAll("_", " ") + (detail ? ` (${detail})` : ""),
      range: `${start}..${end[at]}`,
      size: end[at] - start + 1,
      confidence: confidence[at],
    };
  });
}

function regionBar(protein) {
  const regions = regionsOf(protein).map(({ type, name, range, size }) =>
    make("i", { className: type, title: `${name}, ${range}`, style: `flex: ${size}` }),
  );
  return make("div", { className: "regions" }, regions);
}

function enlarge(protein) {
  const { ids, descriptions } = data.topology;
  const shown = [
    { title: "Region", cell: (region) => region.name },
    { title: "Residues", cell: (region) => region.range },
    { title: "Confidence", number: true, cell: (region) => region.confidence.toFixed(2) },
  ];
  $("protein").replaceChildren(
    make("h3", {}, ids[protein], " ", make("small", {}, descriptions[protein])),
    regionBar(protein),
    make("div", { className: "scroll" }, table(shown, regionsOf(protein))),
  );
  $("protein").scrollIntoView({ block: "nearest" });
}

function downloadTopologies(rows) {
  const { ids, descriptions, classes, codes, helices, lengths, pSignal, pHelix } = data.topology;
  const ranges = (type) => (row) =>
    regionsOf(row)
      .filter((region) => region.type === type)
      .map((region) => region.range)
      .join(" ");
  const fields = {
    id: (row) => ids[row],
    description: (row) => descriptions[row],
    class: (row) => classes[codes[row]],
    length: (row) => lengths[row],
    helices: (row) => helices[row],
    p_signal: (row) => pSignal[row],
    p_helix: (row) => pHelix[row],
    signal_range: ranges("signal_peptide"),
    helix_ranges: ranges("transmembrane_helix"),
    signal_type: (row) => data.topology.signalTypes[row] ?? "",
    barrel: (row) => String(data.topology.barrels[row] ?? ""),
  };
  downloadTable("proteins.tsv", Object.entries(fields), rows);
}

function startTopology() {
  const { ids, descriptions, classes, counts, codes, helices, lengths, types, pSignal, pHelix } =
    data.topology;
  const probability = (values) => (row) => {
    const doubtful = Math.abs(values[row] - 0.5) < 0.3;
    return make("span", { className: doubtful ? "doubtful" : "" }, values[row].toFixed(2));
  };
  const shown = [
    { title: "Protein", cell: (row) => ids[row] },
    descriptions.some(Boolean) && { title: "Description", cell: (row) => descriptions[row] },
    { title: "Class", cell: (row) => classes[codes[row]] },
    { title: "p signal", number: true, cell: probability(pSignal) },
    { title: "p helices", number: true, cell: probability(pHelix) },
    { title: "Helices", number: true, cell: (row) => helices[row] },
    { title: "Length", number: true, cell: (row) => thousands(lengths[row]) },
    { title: "From N- to C-terminus", cell: regionBar },
  ].filter(Boolean);
  const texts = ids.map((id, row) => `${id} ${descriptions[row]}`.toLowerCase());
  const list = () => {
    const wanted = $("topology-find").value.trim().toLowerCase();
    const code = Number($("topology-class").value);
    const rows = upTo(ids.length).filter(
      (row) => (code < 0 || codes[row] === code) && texts[row].includes(wanted),
    );
    pagedTable($("topologies"), shown, rows, 12, (row) => () => enlarge(row));
    $("topology-download").onclick = () => downloadTopologies(rows);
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
