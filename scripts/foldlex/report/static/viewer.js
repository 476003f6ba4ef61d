// The 3-D view: one backbone, a complex, or two of either superposed.

const ALONG_CHAIN = ["#2f5fa3", "#4fa9c9", "#5fbf8f", "#e3c04a", "#e0812e", "#c8475f"];
const [QUERY_COLOUR, TARGET_COLOUR] = ["#3b6fb6", "#e08a1e"];
const [DOMAIN_TARGET_COLOUR, NO_DOMAIN_COLOUR] = ["#7b838d", "#d9dde3"];
const PLDDT_COLOURS = [
  [90, "#0053d6"],
  [70, "#65cbf3"],
  [50, "#ffdb13"],
  [0, "#ff7d45"],
];
const VIEWER_KEYS = {
  ArrowLeft: () => viewer.rotate(-15, "vy"),
  ArrowRight: () => viewer.rotate(15, "vy"),
  ArrowUp: () => viewer.rotate(-15, "vx"),
  ArrowDown: () => viewer.rotate(15, "vx"),
  "+": () => viewer.zoom(1.25),
  "-": () => viewer.zoom(0.8),
};
let viewer;
let wantedColouring; // The reader's last choice, which holds for the next structure too.

// Each chain is [its Cα atoms, the colour of each, and if not all, which are to fill the view].
function showChains(chains, ...caption) {
  $("viewer-caption").replaceChildren(...caption.flat());
  markAligned();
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
  for (const chain of chains) viewer.addModel().addAtoms(cartoonAtoms(...chain));
  viewer.setStyle({}, { cartoon: { arrows: true } });
  viewer.zoomTo({ inFocus: true }).zoom(1.05).render();
}

function moveViewerByKey(event) {
  const move =
    viewer && !event.ctrlKey && !event.metaKey && !event.altKey && VIEWER_KEYS[event.key];
  if (!move) return;
  event.preventDefault();
  move();
}

// The ways to colour a chain, the most telling first.
function colouringsOf(row) {
  const plddt = held.plddt.subarray(held.offsets[row], held.offsets[row + 1]);
  const domains = domainsOf(row).filter((domain) => domain.residues.length);
  const domainColours = [];
  for (const { residues, colour } of domains) for (const i of residues) domainColours[i] = colour;
  const byDomain = {
    name: "Domains",
    colourOf: (i) => domainColours[i] ?? NO_DOMAIN_COLOUR,
    inFocus: (i) => i in domainColours,
    key: "By domain; grey is in none.",
  };
  const byConfidence = {
    name: "pLDDT",
    colourOf: (i) => PLDDT_COLOURS.find(([least]) => plddt[i] >= least)[1],
    key: "By pLDDT: dark blue from 90, pale blue from 70, yellow from 50, then orange.",
  };
  const alongChain = {
    name: "N to C",
    colourOf: (i) => hex(blend(ALONG_CHAIN, i / plddt.length)),
    key: "From the N-terminus, blue, to the C-terminus, red.",
  };
  return [
    domains.length > 1 && byDomain,
    plddt.some(Boolean) && byConfidence,
    alongChain,
    domains.length === 1 && byDomain,
  ].filter(Boolean);
}

function showBackbone(row) {
  const colourings = colouringsOf(row);
  const named = (wanted) => colourings.find(({ name }) => name === wanted);
  const show = ({ colourOf, inFocus, key }) => {
    unchoose();
    showChains(
      [[backboneOf(held, row), colourOf, inFocus]],
      `${key} Drag or press arrow keys to turn.`,
    );
  };
  const first = named(wantedColouring) ?? colourings[0];
  const choices = colourings.map(({ name }) => [name, name]);
  segments($("backbone-colouring"), choices, first.name, (name) =>
    show(named((wantedColouring = name))),
  );
  show(first);
}

// A chain with only one domain in colour.
function showDomain(domain) {
  const residues = new Set(domain.residues);
  const colourOf = (i) => (residues.has(i) ? domain.colour : NO_DOMAIN_COLOUR);
  showChains(
    [[backboneOf(held, domain.row), colourOf, (i) => residues.has(i)]],
    swatch(domain.colour),
    `Domain ${domain.number}, residues ${spaced(domain.range)}.`,
  );
}

// A hit on the whole chain of `row`, or on one `domain` of it, which is then drawn alone.
function showSuperposition(row, hits, hit, domain) {
  const whole = backboneOf(held, row);
  const residues = domain?.residues ?? upTo(whole.length);
  const colours = domain ? [domain.colour, DOMAIN_TARGET_COLOUR] : [QUERY_COLOUR, TARGET_COLOUR];
  const stretch = (side) => hits.stretch.subarray(4 * hit + 2 * side, 4 * hit + 2 * side + 2);
  const tinted = (ca, side) => {
    const [[first, last], pale] = [stretch(side), paler(colours[side], 0.7)];
    const isAligned = (i) => first <= i && i <= last;
    return [ca, (i) => (isAligned(i) ? colours[side] : pale), isAligned];
  };
  const target = hits.target[hit];
  const placed = moved(backboneOf(held, target), hits.transform.subarray(12 * hit));
  showChains(
    [residues.map((i) => whole[i]), placed].map(tinted),
    swatch(colours[0]),
    domain ? `Domain ${domain.number} ` : `${data.ids[row]} `,
    swatch(colours[1]),
    target < data.ids.length ? structureLink(target) : chainName(target),
    make("br"),
    `${hits.aligned[hit]} aligned, RMSD ${hits.rmsd[hit].toFixed(1)} Å; pale ends are not aligned.`,
    hits.permuted[hit] ? " A circular permutation, shown in chain order." : "",
  );
  markAligned(row, ...Array.from(stretch(0), (k) => residues[k]));
}

function unchoose() {
  for (const chosen of $("findings").querySelectorAll(".chosen")) {
    chosen.classList.remove("chosen");
    chosen.removeAttribute("aria-current");
  }
}

// `control` puts something in the viewer by `show`; used again, it brings the backbone back.
function chooseView(control, show) {
  if (control.classList.contains("chosen")) showBackbone(state.current);
  else {
    unchoose();
    press($("backbone-colouring").children, null);
    control.classList.add("chosen");
    control.setAttribute("aria-current", true);
    show();
  }
  $("inspector").scrollIntoView({ block: "nearest" });
}

const viewLink = (text, show) => link(text, ({ currentTarget }) => chooseView(currentTarget, show));
