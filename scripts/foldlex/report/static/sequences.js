// Each protein's topology, and each alphabet's accuracy by size.

function regionsOf(protein) {
  const { offsets, types, type, end, confidence, signalTypes, signalNames, barrels } =
    data.topology;
  const signal = signalNames[signalTypes[protein]];
  const details = { signal_peptide: signal, no_helix: barrels[protein] && "β-barrel" };
  const looks = { signal_peptide: signalTypes[protein], no_helix: "barrel" };
  return upTo(offsets[protein + 1] - offsets[protein]).map((k) => {
    const at = offsets[protein] + k;
    const start = k ? end[at - 1] + 1 : 1;
    const detail = details[types[type[at]]];
    return {
      type: types[type[at]],
      name: types[type[at]].replaceAll("_", " ") + (detail ? ` (${detail})` : ""),
      look: `${types[type[at]]} ${detail ? looks[types[type[at]]] : ""}`,
      range: `${start}..${end[at]}`,
      size: end[at] - start + 1,
      confidence: confidence[at],
    };
  });
}

function regionBar(protein) {
  const regions = regionsOf(protein).map(({ look, name, range, size }) =>
    make("i", { className: look, title: `${name}, ${range}`, style: `flex: ${size}` }),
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

// What the list can be narrowed to, as [name, test of a protein]. A protein may pass several.
function topologyFilters() {
  const { hasSignal, signalTypes, signalNames, helices, barrels } = data.topology;
  const kinds = Object.entries(signalNames).map(([kind, name]) => [
    `${name} signal`,
    (row) => signalTypes[row] === kind,
  ]);
  return [
    ["every protein", () => true],
    ["signal peptide", (row) => hasSignal[row]],
    ...kinds,
    ["membrane helices", (row) => helices[row] > 0],
    ["signal and helices", (row) => hasSignal[row] && helices[row] > 0],
    ["signal, no helix", (row) => hasSignal[row] && !helices[row]],
    ["β-barrel", (row) => barrels[row]],
    ["none of these", (row) => !hasSignal[row] && !helices[row] && !barrels[row]],
  ].filter(([, passes], k) => !k || data.topology.ids.some((_, row) => passes(row)));
}

// The look and name of each kind of region that some protein has.
function regionKinds() {
  const { types, signalTypes, signalNames, barrels } = data.topology;
  const signals = Object.entries(signalNames)
    .filter(([kind]) => signalTypes.includes(kind))
    .map(([kind, name]) => [`signal_peptide ${kind}`, `${name} signal`]);
  const kinds = types.flatMap((type) =>
    type === "signal_peptide" && signals.length ? signals : [[type, type.replaceAll("_", " ")]],
  );
  return barrels.includes(true) ? [...kinds, ["no_helix barrel", "β-barrel"]] : kinds;
}

function startTopology() {
  const { ids, descriptions, classes, codes, helices, lengths, pSignal, pHelix } = data.topology;
  const probability = (values) => (row) => {
    const doubtful = Math.abs(values[row] - 0.5) < 0.3;
    return make("span", { className: doubtful ? "doubtful" : "" }, values[row].toFixed(2));
  };
  const shown = [
    textColumn("Protein", (row) => ids[row]),
    descriptions.some(Boolean) && textColumn("Description", (row) => descriptions[row]),
    textColumn("Class", (row) => classes[codes[row]]),
    { title: "p signal", number: true, cell: probability(pSignal), key: (row) => pSignal[row] },
    { title: "p helices", number: true, cell: probability(pHelix), key: (row) => pHelix[row] },
    countColumn("Helices", (row) => helices[row]),
    countColumn("Length", (row) => lengths[row]),
    { title: "From N- to C-terminus", cell: regionBar },
  ].filter(Boolean);
  const texts = ids.map((id, row) => `${id} ${descriptions[row]}`);
  const filters = topologyFilters();
  const choices = filters.map(([value]) => make("option", { value }));
  const list = () => {
    const matches = filterOf($("topology-find").value);
    const found = upTo(ids.length).filter((row) => matches(texts[row]));
    const passed = filters.map(([, passes]) => found.filter(passes));
    choices.forEach(
      (choice, k) => (choice.text = `${choice.value} (${thousands(passed[k].length)})`),
    );
    const rows = passed[$("topology-class").selectedIndex];
    pagedTable($("topologies"), shown, rows, 12, (row) => () => enlarge(row));
    $("topology-download").disabled = !rows.length;
    $("topology-download").onclick = () => downloadTopologies(rows);
  };
  $("topology-class").append(...choices);
  $("topology-key").append(
    ...regionKinds().map(([className, name]) => make("span", {}, make("i", { className }), name)),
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
