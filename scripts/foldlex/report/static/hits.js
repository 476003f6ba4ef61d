// Tables of hits, and the names of their targets. A chain's number counts through the run's
// structures, and then through the reference's.

const HIT_SIDES = { reference: "in the reference", own: "in this set" };

const twoPlaces = (number) => (Number.isFinite(number) ? number.toFixed(2) : "");
const wholePercent = (share) => (Number.isFinite(share) ? `${Math.round(100 * share)}%` : "");
const evalueText = (evalue) =>
  evalue > 0 && evalue < 0.01 ? evalue.toExponential(0) : String(Number(evalue.toPrecision(2)));
const spaced = (range) => range.replaceAll(",", ", ");
const rowsBetween = (offsets, k) => upTo(offsets[k + 1] - offsets[k]).map((n) => offsets[k] + n);

const chainName = (chain) => data.ids[chain] ?? held.reference.ids[chain - data.ids.length];
const structureLink = (row) => link(data.ids[row], () => update({ current: row }));

function chainLabel(chain) {
  if (chain >= data.ids.length) return held.reference.labels[chain - data.ids.length] ?? "";
  if (columns.has("label")) return valueOf(columns.get("label"), chain);
  const known = domainsOf(chain).filter((domain) => domain.level);
  const labels = [...new Set(known.map((domain) => domain.label))];
  return labels.join(" + ");
}

// The [code, name] of a label's fold, superfamily and family, as far as they have names.
const lineageOf = (label) => held.lineages.get(label) ?? [];
const withName = (label) => [label, lineageOf(label).at(-1)?.[1]].filter(Boolean).join(" ");

// The hits of a whole chain, or of one `domain` of it.
function hitTable(row, hits, rows, domain) {
  const target = (hit) => hits.target[hit];
  const ranges = (hit) => [hits.qrange[hit] ?? "", make("small", {}, hits.trange[hit] ?? "")];
  const numbers = [
    ["E", (hit) => evalueText(10 ** hits.log_evalue[hit]), "E-value"],
    ["p fold", (hit) => twoPlaces(hits.p_fold[hit]), "The probability of the same fold"],
    [
      "TM",
      (hit) => (hits.aligned[hit] ? twoPlaces(hits.tm[hit]) : ""),
      `TM-score, by this ${domain ? "domain" : "structure"}'s length`,
    ],
    ["Ident.", (hit) => wholePercent(hits.identity[hit]), "Sequence identity"],
  ];
  const shown = [
    {
      title: "Hit",
      cell: (hit) => [
        chainName(target(hit)),
        " ",
        make("small", {}, withName(chainLabel(target(hit)))),
      ],
    },
    { title: "Residues", cell: ranges, help: "Those of this chain, and below them the hit's" },
    ...numbers.map(([title, cell, help]) => ({ title, cell, help, number: true })),
  ];
  const superpose = (hit) => (line) =>
    chooseView(line, () => showSuperposition(row, hits, hit, domain));
  return table(shown, rows, (hit) => hits.aligned[hit] && superpose(hit));
}

function howToSuperpose(hits, rows) {
  const superposed = rows.filter((hit) => hits.aligned[hit]).length;
  if (superposed === rows.length) return "Click one to superpose it.";
  return superposed
    ? "Click a blue one to superpose it."
    : "The page has no room to superpose them.";
}

function chainHits(row, side) {
  const [hits, where] = [held.hits[side], HIT_SIDES[side]];
  const [count, rows] = [hits.counts[row], rowsBetween(hits.offsets, row)];
  if (!count) return [make("h4", {}, `No hit ${where}.`)];
  const among = side === "own" && data.shown.includes(0) ? " among representatives" : "";
  const all = `${thousands(count)} hit${count > 1 ? "s" : ""} ${where}`;
  if (!rows.length) return [make("h4", {}, `${all}, none${among}.`)];
  const title = rows.length < count ? `The best ${rows.length}${among} of ${all}` : all;
  return [
    make("h4", {}, `${title}. ${howToSuperpose(hits, rows)}`),
    make("div", { className: side }, hitTable(row, hits, rows)),
  ];
}

function domainHits(domain, side) {
  const hits = held.domains.hits[side];
  const rows = rowsBetween(hits.offsets, domain.index);
  if (!rows.length)
    return [make("h4", {}, `No listed hit ${HIT_SIDES[side]} spans half of this domain.`)];
  return [
    make("h4", {}, `Its best hits ${HIT_SIDES[side]}. ${howToSuperpose(hits, rows)}`),
    make("div", { className: side }, hitTable(domain.row, hits, rows, domain)),
  ];
}

const sidesIn = (lists) => Object.keys(HIT_SIDES).filter((side) => lists[side]);
