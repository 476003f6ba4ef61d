// The structure that a chain is part of, its hits as a whole complex, and the clusters of complexes.

const MOST_COMPLEX_RESIDUES = 12_000; // A larger cartoon takes seconds to build.

const chainsOfComplex = (complex) =>
  upTo(data.ids.length).filter((row) => data.complexes.of[row] === complex);

function canDrawTogether(chains) {
  const lengths = chains.map((chain) => held.offsets[chain + 1] - held.offsets[chain]);
  return (
    lengths.length > 0 &&
    lengths.every(Boolean) &&
    lengths.reduce((sum, length) => sum + length) <= MOST_COMPLEX_RESIDUES
  );
}

const chainColour = (k) => data.palette.categories[k % data.palette.categories.length];

function showComplex(complex) {
  const chains = chainsOfComplex(complex);
  showChains(
    chains.map((chain, k) => [backboneOf(held, chain), () => chainColour(k)]),
    `All of ${data.complexes.ids[complex]}. `,
    swatch(chainColour(chains.indexOf(state.current))),
    `is ${data.ids[state.current]}.`,
  );
}

function showComplexHit(hit) {
  const shades = (colour, k) => {
    const shade = paler(colour, (k % 3) * 0.3);
    return () => shade;
  };
  const query = chainsOfComplex(hit.query).map((chain) => backboneOf(held, chain));
  const target = hit.chains.map((chain) => moved(backboneOf(held, chain), hit.transform));
  showChains(
    [
      ...query.map((ca, k) => [ca, shades(QUERY_COLOUR, k)]),
      ...target.map((ca, k) => [ca, shades(TARGET_COLOUR, k)]),
    ],
    swatch(QUERY_COLOUR),
    `${data.complexes.ids[hit.query]} `,
    swatch(TARGET_COLOUR),
    hit.chains[0] < data.ids.length
      ? link(hit.target, () => update({ current: hit.chains[0] }))
      : hit.target,
    make("br"),
    `RMSD ${hit.rmsd.toFixed(1)} Å; chains ${shortened(spaced(hit.mapping), 90)}.`,
  );
}

function complexHits(complex, side, isDrawn) {
  const hits = held.complexHits[side].filter((hit) => hit.query === complex);
  if (!hits.length) return [make("h4", {}, `No like complex ${HIT_SIDES[side]}.`)];
  const figure = (title, name, help) => ({
    title,
    help,
    number: true,
    cell: (hit) => twoPlaces(hit[name]),
  });
  const shown = [
    { title: "Complex", cell: (hit) => [hit.target, " ", make("small", {}, spaced(hit.mapping))] },
    figure("TM", "qtm", "TM-score, by this complex's length"),
    figure("Hit’s TM", "ttm", "TM-score, by the hit's length"),
    figure("Interface", "interface", "The share of contacts between chains that both have"),
  ];
  const superpose = (hit) => (line) => chooseView(line, () => showComplexHit(hit));
  const canDraw = (hit) => isDrawn && canDrawTogether(hit.chains);
  return [
    make(
      "h4",
      {},
      `The most alike complexes ${HIT_SIDES[side]}. An interface over 0.5 means that their chains meet in the same way.`,
    ),
    make(
      "div",
      { className: side },
      table(shown, hits, (hit) => canDraw(hit) && superpose(hit)),
    ),
  ];
}

function complexFindings(row) {
  const complex = data.complexes?.of[row] ?? -1;
  if (complex < 0) return [];
  const [name, chains] = [data.complexes.ids[complex], chainsOfComplex(complex)];
  const isDrawn = data.shown[row] && canDrawTogether(chains);
  const others = chains
    .filter((chain) => chain !== row)
    .flatMap((chain) => [", ", structureLink(chain)]);
  const whole = isDrawn
    ? Object.assign(
        viewLink("Show them together", () => showComplex(complex)),
        { id: "whole-complex" },
      )
    : "The page cannot draw them together.";
  const sides = data.shown[row] ? sidesIn(held.complexHits) : [];
  return [
    make("h4", {}, `${name} has ${data.complexes.chains[complex]} chains. `, whole),
    make("p", {}, "The rest of it: ", others.slice(1)),
    ...sides.flatMap((side) => complexHits(complex, side, isDrawn)),
  ];
}

async function openComplex(complex, selection) {
  showOnMap({ selection, current: chainsOfComplex(complex)[0] });
  await details; // By then the panel is drawn.
  $("whole-complex")?.click();
  $("complex").scrollIntoView({ block: "nearest" });
}

function startComplexes() {
  const { ids, chains, clusters } = data.complexes;
  const members = Array.from(clusters.numbers, () => []);
  clusters.codes.forEach((code, complex) => members[code]?.push(ids[complex]));
  const shown = [
    textColumn("Cluster", (code) => clusters.numbers[code]),
    textColumn("Representative", (code) => ids[clusters.representatives[code]]),
    countColumn("Chains", (code) => chains[clusters.representatives[code]]),
    countColumn("Complexes", (code) => members[code].length),
    { title: "Members", cell: (code) => members[code].slice(0, 20).join(", ") },
  ];
  const open = (code) => () =>
    openComplex(clusters.representatives[code], membersOf(columns.get("complex_cluster"), code));
  pagedTable($("complex-clusters"), shown, upTo(members.length), 10, open);
}
