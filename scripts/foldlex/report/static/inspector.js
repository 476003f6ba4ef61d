// The panel of one structure: its backbone, domains, facts, distance matrix and hits.

const [FARTHEST, MOST_PIXELS] = [30, 400];
let details; // A promise, made at the first need, which fills `held`.
let held; // What details.py packed.

async function unpackDetails() {
  const packed = await unpack("details");
  held = { ...packed, lineages: new Map(packed.lineages), skipped: new Map(packed.skipped) };
}

function clusterFact(column, code) {
  const isOfComplexes = column.group === "Complexes";
  const size = isOfComplexes
    ? data.complexes.clusters.codes.filter((each) => each === code).length
    : countsOf(column)[code];
  const select = () => update({ selection: membersOf(column, code) });
  const text = `${thousands(size)} ${isOfComplexes ? "complexes" : "members"}`;
  const members = size > 1 ? link(text, select) : "alone";
  const isAligned = column === finestLevel() && alignmentOf(code);
  const alignment = isAligned ? [", ", link("alignment", () => openAlignment(code))] : [];
  return [`no. ${column.values[code]}, `, members, ...alignment];
}

function drawFacts(row) {
  const fact = (name, value) => [make("dt", {}, name), make("dd", {}, value)];
  const facts = data.accessions?.[row] ? fact("Accession", data.accessions[row]) : [];
  const hasCards = domainsOf(row).some((domain) => domain.range);
  // A label holds its broader levels, and the domains above hold what the reference said.
  const isShown = ({ group, name }) =>
    !["Labels", "Reference"].includes(group) ||
    name === "label" ||
    (["novelty", "transferred_label"].includes(name) && !hasCards);
  for (const column of data.columns.filter((each) => each.codes[row] >= 0 && isShown(each))) {
    const code = column.codes[row];
    let value = column.values[code];
    if (["Clusters", "Complexes"].includes(column.group)) value = clusterFact(column, code);
    else if (column.name === "label") value = withName(value);
    facts.push(...fact(column.title, value));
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
  const score = twoPlaces(level.nextScore[code]);
  const cluster = `${name} ${valueOf(column, next)}`;
  const words = level.nextIsCosine[code]
    ? [
        `Alone in its ${name}. The most alike search profile is that of `,
        structureLink(next),
        ` (${cluster}, cosine ${score}), which is no evidence of kinship.`,
      ]
    : [
        `Alone in its ${name}, and nearest to ${cluster}: `,
        structureLink(next),
        ` scores ${score}, and has ${valueOf(length, next)} residues to this one’s ${valueOf(length, row)}.`,
      ];
  return [make("p", { className: "caption" }, words)];
}

function drawMatrix(ca) {
  const size = Math.min(ca.length, MOST_PIXELS);
  const at = (k) => ca[Math.floor((k * ca.length) / size)];
  const shade = (i, j) => Math.min(255, Math.round((255 * distance(at(i), at(j))) / FARTHEST));
  paintDistances($("matrix").querySelector("canvas"), size, shade);
}

function explainAbsence(row) {
  const [name, level] = Object.entries(data.levels)[0] ?? [];
  const head = level?.representatives[columns.get(name).codes[row]];
  const way = data.shown[head] ? [` That of its ${name} is `, structureLink(head)] : [];
  $("viewer-caption").replaceChildren(
    "This page keeps backbones and hits for representatives only.",
    ...way,
  );
}

async function inspect() {
  const row = state.current;
  await (details ??= unpackDetails());
  if (row !== state.current) return;
  // The link that led here is about to go, and the keyboard's place would go with it.
  if ($("inspector").contains(document.activeElement)) $("current").focus({ preventScroll: true });
  const isShown = data.shown[row];
  for (const id of ["viewer", "domain-bar", "backbone-colouring", "matrix"])
    $(id).hidden = !isShown;
  $("current").textContent = data.ids[row];
  const skip = held.skipped.has(row)
    ? [make("p", { className: "caption" }, held.skipped.get(row))]
    : [];
  $("classification").replaceChildren(...skip, ...drawDomains(row), ...nearestIfAlone(row));
  drawFacts(row);
  const sides = isShown && !skip.length ? sidesIn(held.hits) : [];
  $("hits").replaceChildren(...sides.flatMap((side) => chainHits(row, side)));
  $("complex").replaceChildren(...complexFindings(row));
  $("findings").scrollTop = 0;
  if (!isShown) return explainAbsence(row);
  drawMatrix(backboneOf(held, row));
  showBackbone(row);
}

// The first screen's buttons for what is new: each selects those of its broadest cluster, or all.
function startNoveltyButtons() {
  const novelty = columns.get("novelty");
  const having = (verdict) => membersOf(novelty, novelty.values.indexOf(verdict));
  const clusters = columns.get(Object.keys(data.levels).at(-1))?.codes;
  for (const chip of document.querySelectorAll("[data-structure]")) {
    const current = Number(chip.dataset.structure);
    const isAlike = (row) => (clusters ? clusters[row] === clusters[current] : row === current);
    chip.onclick = () => showOnMap({ current, selection: having("new").filter(isAlike) });
  }
  for (const button of document.querySelectorAll("[data-novelty]")) {
    button.onclick = () => {
      const selection = having(button.dataset.novelty);
      showOnMap({ selection, current: selection[0] });
    };
  }
}

function startInspector() {
  $("matrix").querySelector(".ramp").style.background = `linear-gradient(to right, ${DISTANCES})`;
  $("viewer").onkeydown = moveViewerByKey;
  watch(["current"], inspect);
  startNoveltyButtons();
  const largest = Object.values(data.levels)[0]?.representatives[0];
  update({ current: state.current ?? largest ?? Math.max(0, data.shown.indexOf(1)) });
}
