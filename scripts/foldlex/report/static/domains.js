// A chain's domains: a bar, and for each what it is, how sure that is, and why.

// Each has the cells that domains.py lists, and its `residues` counted from 0 along the chain.
function domainsOf(row) {
  const { offsets, cells, segmentOffsets, segments } = held.domains;
  const { categories } = data.palette;
  return rowsBetween(offsets, row).map((index, k) => {
    const bounds = rowsBetween(segmentOffsets, index).map((n) =>
      segments.subarray(2 * n, 2 * n + 2),
    );
    return {
      ...Object.fromEntries(Object.entries(cells).map(([name, values]) => [name, values[index]])),
      row,
      index,
      number: k + 1,
      colour: categories[k % categories.length],
      bounds,
      residues: bounds.flatMap(([start, stop]) => upTo(stop - start).map((i) => start + i)),
    };
  });
}

function placeOnBar(row, start, stop) {
  const length = held.offsets[row + 1] - held.offsets[row];
  return `left: ${(100 * start) / length}%; width: ${(100 * (stop - start)) / length}%`;
}

// Underlines the stretch of the chain that a hit is aligned to; with no arguments, none.
function markAligned(row, first, last) {
  $("domain-bar").querySelector("i")?.remove();
  if (row !== undefined)
    $("domain-bar").append(make("i", { style: placeOnBar(row, first, last + 1) }));
}

function barSegments(domain, card) {
  const onclick = () => {
    card.querySelector("button").click();
    $("findings").scrollTop +=
      card.getBoundingClientRect().top - $("findings").getBoundingClientRect().top;
  };
  return domain.bounds.map(([start, stop]) => {
    const style = `${placeOnBar(domain.row, start, stop)}; background: ${domain.colour}`;
    return make(
      "b",
      { style, onclick, title: `${domainTitle(domain)}, ${domain.range}` },
      domain.number,
    );
  });
}

function domainTitle({ level, label, name, number, novelty }) {
  if (!level) return novelty ? "No label" : `Domain ${number}`;
  return lineageOf(label).length || !name ? withName(label) : `${label} ${name}`;
}

const strong = (text) => make("b", {}, text);
const chance = (probability) => (probability > 0.99 ? "over 0.99" : twoPlaces(probability));

// The target of a verdict, as a link that superposes it if the page can.
function verdictTarget(domain) {
  const { nearest } = held.domains.hits;
  const ofChain = held.hits.reference;
  const drawn = (hits, query) =>
    hits &&
    rowsBetween(hits.offsets, query).find(
      (hit) => hits.aligned[hit] && chainName(hits.target[hit]) === domain.target,
    );
  const [alone, inChain] = [drawn(nearest, domain.index), drawn(ofChain, domain.row)];
  const isOnly = rowsBetween(held.domains.offsets, domain.row).length === 1;
  let name = domain.target;
  if (alone >= 0)
    name = viewLink(name, () => showSuperposition(domain.row, nearest, alone, domain));
  else if (inChain >= 0 && isOnly)
    name = viewLink(name, () => showSuperposition(domain.row, ofChain, inChain));
  const label = domain.target_label;
  const isTold = domain.level || !label || label === domain.target;
  return isTold ? [name] : [name, ` (${withName(label)})`];
}

function matchFigures({ evalue, tm, identity }) {
  return [
    evalue != null && `E-value ${evalueText(evalue)}`,
    tm != null && `TM-score ${twoPlaces(tm)}`,
    identity != null && `${wholePercent(identity)} identity`,
  ]
    .filter(Boolean)
    .flatMap((text, k) => [k ? ", " : ": ", make("span", { className: "figure" }, text)]);
}

// Both TM-scores beside their limits. One that falls short is never rounded up to its limit.
function tmFigures({ tm, ttm }) {
  const figure = (score, limit) =>
    score < limit
      ? [strong(twoPlaces(Math.min(score, limit - 0.01))), ` (under ${limit})`]
      : [strong(twoPlaces(score))];
  const [ofDomain, ofTarget] = held.domains.limits.tm;
  return [
    ...["TM-score ", ...figure(tm, ofDomain), " by the domain’s length, and "],
    ...[...figure(ttm, ofTarget), " by the target’s."],
  ];
}

function whyKnown(domain) {
  const level = domain.level === "label" ? "" : ` in the ${domain.level}`;
  const from = domain.target
    ? [" From ", ...verdictTarget(domain), ...matchFigures(domain), "."]
    : [];
  return [`Confidence${level} `, strong(chance(domain.confidence)), ".", ...from];
}

function whySimilar(domain) {
  const target = verdictTarget(domain);
  if (domain.label === "ambiguous") {
    const fold = domain.fold_confidence;
    return [
      ...["It matches ", ...target, ...matchFigures(domain), ". Hits with other labels come close"],
      ...(fold == null
        ? ["."]
        : [", so the confidence in that fold is only ", strong(chance(fold)), "."]),
    ];
  }
  const [ofDomain, ofTarget] = held.domains.limits.tm;
  if (domain.tm >= ofDomain && domain.ttm >= ofTarget)
    return ["No label is sure, but ", ...target, " superposes on it: ", ...tmFigures(domain)];
  const identity = strong(`${wholePercent(domain.identity)} identity`);
  return [
    "Nothing superposes on it, but its sequence matches ",
    ...target,
    " with ",
    identity,
    ".",
  ];
}

function whyNew(domain) {
  const nearest =
    domain.target && domain.tm != null
      ? ["The nearest is ", ...verdictTarget(domain), ": ", ...tmFigures(domain)]
      : ["No target is of a fitting size."];
  return ["Nothing in the reference superposes on it or matches its sequence. ", ...nearest];
}

function whyUnjudged({ novelty, plddt }) {
  const { limits } = held.domains;
  let cause = "it is not compact, or is all that is left of a mostly masked chain";
  if (novelty === "too short") cause = `it has under ${limits.length} residues`;
  else if (plddt != null && plddt < limits.plddt) cause = `its mean pLDDT is under ${limits.plddt}`;
  return [`It has no label, and cannot be called new: ${cause}.`];
}

const REASONS = new Map([
  ["known", whyKnown],
  ["similar", whySimilar],
  ["new", whyNew],
  ["disordered", whyUnjudged],
  ["too short", whyUnjudged],
]);

function domainExtent({ range, length, plddt, boundary_confidence }) {
  return [
    `Residues ${spaced(range)}${length ? ` (${thousands(length)})` : ""}`,
    plddt != null && `mean pLDDT ${plddt.toFixed(1)}`,
    boundary_confidence != null && `confidence in its bounds ${chance(boundary_confidence)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

// The broader levels of a label, where their names say something more.
function broaderNames({ level, label }) {
  const lineage = level ? lineageOf(label) : [];
  const broader = lineage.filter(([, name], k) => lineage[k + 1] && lineage[k + 1][1] !== name);
  return broader.length ? `In ${broader.map((pair) => pair.join(" ")).join(" › ")}` : "";
}

function noveltyBadge(novelty) {
  const colour = data.palette.fixed.novelty[novelty] ?? data.palette.other;
  return make(
    "span",
    { className: "novelty", style: `background: ${paler(colour, 0.6)}` },
    novelty,
  );
}

// Its button shows the domain in the viewer, and opens its hits if the chain has others.
function domainCard(domain, hasOthers) {
  const isDrawn = domain.residues.length > 0;
  const hits = make("div", { hidden: true });
  const button = make(
    "button",
    { disabled: !isDrawn },
    make("span", { className: "ordinal", style: `background: ${domain.colour}` }, domain.number),
    strong(domainTitle(domain)),
    domain.novelty ? noveltyBadge(domain.novelty) : null,
  );
  const sides = hasOthers && isDrawn ? sidesIn(held.domains.hits) : [];
  if (sides.length) button.setAttribute("aria-expanded", false);
  button.onclick = () => {
    chooseView(button, () => showDomain(domain));
    if (!sides.length) return;
    hits.hidden = !button.classList.contains("chosen");
    button.setAttribute("aria-expanded", !hits.hidden);
    if (!hits.firstChild) hits.append(...sides.flatMap((side) => domainHits(domain, side)));
  };
  const lines = [broaderNames(domain), domainExtent(domain), REASONS.get(domain.novelty)?.(domain)];
  const paragraphs = lines.filter(Boolean).map((line) => make("p", {}, line));
  return make("div", { className: "domain" }, button, paragraphs, hits);
}

function drawDomains(row) {
  const domains = domainsOf(row).filter((domain) => domain.range);
  const cards = domains.map((domain) => domainCard(domain, domains.length > 1));
  $("domain-bar").replaceChildren(...domains.flatMap((domain, k) => barSegments(domain, cards[k])));
  const note = (text) => [...cards, make("p", { className: "caption" }, text)];
  if (columns.has("novelty"))
    return held.domains.listed[row]
      ? cards
      : note("The page has no room for its domains: see summary.tsv.");
  if (!cards.length || chainLabel(row)) return cards;
  return note("To name each domain, or learn if it is new, run again with --reference scope40.");
}
