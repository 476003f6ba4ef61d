// The panel of one structure: its backbone, facts, distance matrix and hits.

const [FARTHEST, MOST_PIXELS] = [30, 400];
let details; // A promise, made at the first need.

function drawFacts(row) {
  const fact = (name, value) => [make("dt", {}, name), make("dd", {}, value)];
  const facts = data.accessions?.[row] ? fact("Accession", data.accessions[row]) : [];
  for (const column of data.columns.filter(
    (c) => c.codes[row] >= 0 && (c.group !== "Labels" || c.name === "label"),
  )) {
    const code = column.codes[row];
    if (column.group === "Clusters") {
      const size = countsOf(column)[code];
      const select = () => update({ selection: membersOf(column, code) });
      const members = size > 1 ? link(`${thousands(size)} members`, select) : "alone";
      facts.push(...fact(column.title, [`no. ${column.values[code]}, `, members]));
    } else facts.push(...fact(column.title, column.values[code]));
  }
  $("facts").replaceChildren(...facts);
}

// A fragment is alone in its cluster however well it matches a part of a longer chain.
function nearestIfAlone(row) {
  const [name, level] = Object.entries(data.levels)[0] ?? [];
  const [column, length] = [columns.get(name), columns.get("length")];
  const code = column?.codes[row];
  const next = level?.next[code];
  if (!(next >= 0) || countsOf(column)[code] > 1) return [];
  const words = [
    `Alone in its ${name}, and nearest to ${name} ${valueOf(column, next)}: `,
    link(data.ids[next], () => update({ current: next })),
    ` scores ${level.nextScore[code].toFixed(2)}, and has ${valueOf(length, next)} residues`,
    ` to this one’s ${valueOf(length, row)}.`,
  ];
  return [make("p", { className: "caption" }, words)];
}

function domainList(domains = []) {
  if (!domains.some((domain) => domain.range)) return [];
  const small = (...words) => make("small", {}, words.filter(Boolean).join(", "));
  const label = (domain) => [
    domain.label,
    " ",
    small(domain.name, domain.level !== "label" && domain.level),
  ];
  const nearest = ({ novelty, target, target_label, tm }) =>
    ["new", "similar"].includes(novelty) && target
      ? small(
          `${novelty === "new" ? "nearest is" : "to"} ${target}`,
          target_label !== target && target_label,
          tm != null && `TM ${tm.toFixed(2)}`,
        )
      : "";
  const shown = [
    { title: "Domain", cell: (domain) => domain.range?.replaceAll(",", ", ") ?? "" },
    { title: "Label", cell: label },
    {
      title: "Confidence",
      help: "The probability that the label is right",
      number: true,
      cell: ({ confidence }) => (confidence > 0.99 ? "> 0.99" : (confidence?.toFixed(2) ?? "")),
    },
    {
      title: "Novelty",
      help: "TM is the TM-score, by the domain's length",
      cell: (domain) => [domain.novelty, " ", nearest(domain)],
    },
  ];
  return [table(shown, domains)];
}

function drawMatrix(ca) {
  const size = Math.min(ca.length, MOST_PIXELS);
  const at = (k) => ca[Math.floor((k * ca.length) / size)];
  const shade = (i, j) => Math.min(255, Math.round((255 * distance(at(i), at(j))) / FARTHEST));
  paintDistances($("matrix").querySelector("canvas"), size, shade);
}

function hitColumns(hits, nameOf, labelOf) {
  const fixed = (values) => (hit) => (Number.isNaN(values[hit]) ? "" : values[hit].toFixed(2));
  const evalue = (log) =>
    log < -2 ? (10 ** log).toExponential(0) : String(Number((10 ** log).toPrecision(2)));
  const identity = (hit) =>
    Number.isNaN(hits.identity[hit]) ? "" : `${Math.round(100 * hits.identity[hit])}%`;
  const numbers = [
    ["Score", fixed(hits.score), "The search's score, from 0 to 1"],
    ["E", (hit) => evalue(hits.log_evalue[hit]), "E-value"],
    ["p fold", fixed(hits.p_fold), "The probability of the same fold"],
    [
      "TM",
      (hit) => (hits.aligned[hit] ? fixed(hits.tm)(hit) : ""),
      "TM-score, by this structure's length",
    ],
    ["Ident.", identity, "Sequence identity"],
  ];
  return [
    { title: "Hit", cell: (hit) => [nameOf(hit), " ", make("small", {}, labelOf(hit) ?? "")] },
    ...numbers.map(([title, cell, help]) => ({ title, cell, help, number: true })),
  ];
}

function hitList(held, side, row) {
  const hits = held.hits[side];
  const own = side === "own";
  const rows = upTo(hits.offsets[row + 1] - hits.offsets[row]).map((k) => hits.offsets[row] + k);
  const inReference = (names, hit) => names[hits.target[hit] - data.ids.length];
  const nameOf = (hit) => (own ? data.ids[hits.target[hit]] : inReference(held.reference.ids, hit));
  const labelOf = (hit) =>
    own
      ? columns.has("label")
        ? valueOf(columns.get("label"), hits.target[hit])
        : ""
      : inReference(held.reference.labels, hit);
  const choose = (hit, line) => {
    const again = line.classList.contains("chosen");
    $("hits").querySelector(".chosen")?.classList.remove("chosen");
    if (again) showBackbone(held, row);
    else showSuperposition(held, row, hits, hit, nameOf(hit));
    line.classList.toggle("chosen", !again);
  };
  const where = own ? "in this set" : "in the reference";
  const count = hits.counts[row];
  if (!count) return [make("h4", {}, `No hit ${where}.`)];
  const among = own && data.shown.includes(0) ? " among representatives" : "";
  const all = `${thousands(count)} hit${count > 1 ? "s" : ""} ${where}`;
  if (!rows.length) return [make("h4", {}, `${all}, none${among}.`)];
  const title = rows.length < count ? `The best ${rows.length}${among} of ${all}` : all;
  const list = table(
    hitColumns(hits, nameOf, labelOf),
    rows,
    (hit) => hits.aligned[hit] && ((line) => choose(hit, line)),
  );
  const superposed = rows.filter((hit) => hits.aligned[hit]).length;
  const how =
    superposed === rows.length
      ? " Click one to superpose it."
      : superposed
        ? ` Click one of the first ${superposed} to superpose it.`
        : "";
  return [make("h4", {}, `${title}.${how}`), make("div", { className: `scroll ${side}` }, list)];
}

function explainAbsence(row) {
  const [name, level] = Object.entries(data.levels)[0] ?? [];
  const head = level?.representatives[columns.get(name).codes[row]];
  const way = data.shown[head]
    ? [` That of its ${name} is `, link(data.ids[head], () => update({ current: head }))]
    : [];
  $("viewer-caption").replaceChildren(
    "This page keeps backbones and hits for representatives only.",
    ...way,
  );
  $("hits").replaceChildren();
}

async function inspect() {
  const row = state.current;
  const held = await (details ??= unpack("details"));
  if (row !== state.current) return;
  $("current").textContent = data.ids[row];
  drawFacts(row);
  $("classification").replaceChildren(...domainList(held.domains?.[row]), ...nearestIfAlone(row));
  $("viewer").hidden = $("matrix").hidden = !data.shown[row];
  if (!data.shown[row]) return explainAbsence(row);
  drawMatrix(backboneOf(held, row));
  const sides = ["reference", "own"].filter((side) => held.hits[side]);
  $("hits").replaceChildren(...sides.flatMap((side) => hitList(held, side, row)));
  showBackbone(held, row);
}

function startInspector() {
  $("matrix").querySelector(".ramp").style.background = `linear-gradient(to right, ${DISTANCES})`;
  watch(["current"], inspect);
  const chips = document.querySelectorAll("[data-structure]");
  for (const chip of chips)
    chip.onclick = () => showOnMap({ current: Number(chip.dataset.structure) });
  $("select-new")?.addEventListener("click", () => {
    const novelty = columns.get("novelty");
    showOnMap({ selection: membersOf(novelty, novelty.values.indexOf("new")) });
  });
  const largest = Object.values(data.levels)[0]?.representatives[0];
  update({ current: state.current ?? largest ?? Math.max(0, data.shown.indexOf(1)) });
}
