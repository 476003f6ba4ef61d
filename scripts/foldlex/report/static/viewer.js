// One backbone in 3-D, or two superposed.

const ALONG_CHAIN = ["#2f5fa3", "#4fa9c9", "#5fbf8f", "#e3c04a", "#e0812e", "#c8475f"];
const [QUERY_COLOUR, TARGET_COLOUR] = ["#3b6fb6", "#e08a1e"];
const PLDDT_COLOURS = [
  [90, "#0053d6"],
  [70, "#65cbf3"],
  [50, "#ffdb13"],
  [0, "#ff7d45"],
];
let viewer;

// Each chain is [its Cα atoms, the colour of each].
function showChains(...chains) {
  if (!canUseWebGL())
    return $("viewer").replaceChildren(
      "This browser has WebGL switched off, so it cannot draw in 3-D.",
    );
  viewer ??= $3Dmol.createViewer($("viewer"), {
    backgroundColor: "white",
    antialias: true,
    cartoonQuality: 6,
  });
  viewer.clear();
  for (const [ca, colourOf] of chains) viewer.addModel().addAtoms(cartoonAtoms(ca, colourOf));
  viewer.setStyle({}, { cartoon: { arrows: true } });
  viewer.zoomTo().zoom(1.05).render();
}

function showBackbone(details, row) {
  const ca = backboneOf(details, row);
  const plddt = details.plddt.subarray(details.offsets[row], details.offsets[row + 1]);
  const predicted = plddt.some(Boolean);
  const byConfidence = (i) => PLDDT_COLOURS.find(([least]) => plddt[i] >= least)[1];
  showChains([ca, predicted ? byConfidence : (i) => hex(blend(ALONG_CHAIN, i / ca.length))]);
  const key = predicted
    ? "By pLDDT: dark blue from 90, pale blue from 70, yellow from 50, then orange."
    : "From the N-terminus, blue, to the C-terminus, red.";
  $("viewer-caption").replaceChildren(`${key} Drag to turn, scroll to zoom.`);
}

function showSuperposition(details, row, hits, hit, name) {
  const tinted = (colour, side) => {
    const [first, last] = hits.stretch.subarray(4 * hit + 2 * side);
    return (i) => (first <= i && i <= last ? colour : paler(colour, 0.7));
  };
  const target = moved(backboneOf(details, hits.target[hit]), hits.transform.subarray(12 * hit));
  showChains(
    [backboneOf(details, row), tinted(QUERY_COLOUR, 0)],
    [target, tinted(TARGET_COLOUR, 1)],
  );
  const own = hits.target[hit] < data.ids.length;
  $("viewer-caption").replaceChildren(
    swatch(QUERY_COLOUR),
    `${data.ids[row]} `,
    swatch(TARGET_COLOUR),
    own ? link(name, () => update({ current: hits.target[hit] })) : name,
    make("br"),
    `${hits.aligned[hit]} aligned, RMSD ${hits.rmsd[hit].toFixed(1)} Å; pale ends are not aligned.`,
    hits.permuted[hit] ? " A circular permutation, shown in chain order." : "",
  );
}
