// A chain's Cα atoms, and what a cartoon needs besides them.

const LONGEST_BOND = 4.3; // Å

const minus = (a, b) => a.map((x, k) => x - b[k]);
const cross = (a, b) => [
  a[1] * b[2] - a[2] * b[1],
  a[2] * b[0] - a[0] * b[2],
  a[0] * b[1] - a[1] * b[0],
];
const distance = (a, b) =>
  a && b ? Math.sqrt((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2) : NaN;

// As details.py stored it; empty if the page does not hold this chain.
function backboneOf({ offsets, steps, scale }, chain) {
  const ca = [];
  const place = [0, 0, 0];
  for (let residue = offsets[chain]; residue < offsets[chain + 1]; residue++) {
    for (let k = 0; k < 3; k++) {
      const folded = steps[3 * residue + k];
      place[k] += (folded >>> 1) ^ -(folded & 1);
    }
    ca.push(place.map((x) => x / scale));
  }
  return ca;
}

function moved(ca, transform) {
  const along = (point, row) =>
    point.reduce((sum, x, k) => sum + x * transform[4 * row + k], transform[4 * row + 3]);
  return ca.map((point) => [0, 1, 2].map((row) => along(point, row)));
}

// For drawing only: "h", "s" or "c" for each residue, from distances along and across the chain.
function secondaryStructure(ca) {
  const apart = (i, j) => distance(ca[i], ca[j]);
  const turns = ca.map(
    (_, i) => Math.abs(apart(i, i + 3) - 5.2) < 0.7 && Math.abs(apart(i, i + 4) - 6.2) < 0.8,
  );
  const extended = ca.map((_, i) => apart(i - 1, i + 1) > 5.9);
  const paired = ca.map(
    (_, i) =>
      extended[i] && ca.some((_, j) => extended[j] && Math.abs(i - j) > 2 && apart(i, j) < 5.6),
  );
  const kinds = ca.map(() => "c");
  ca.forEach((_, i) => {
    if (paired[i] && paired[i + 1] && (extended[i + 2] || extended[i - 1]))
      kinds.fill("s", i, i + 3);
  });
  ca.forEach((_, i) => turns[i] && turns[i + 1] && kinds.fill("h", i + 1, i + 5));
  return kinds;
}

// 3Dmol turns a ribbon by each residue's oxygen, so one is put where the peptide's plane lies.
function cartoonAtoms(ca, colourOf, inFocus = () => true) {
  const kinds = secondaryStructure(ca);
  let resi = 0;
  return ca.flatMap((point, i) => {
    resi += distance(point, ca[i - 1]) < LONGEST_BOND ? 1 : 2;
    const at = Math.max(0, Math.min(i, ca.length - 3));
    const [a, b, c] = [0, 1, 2].map((k) => ca[at + k] ?? point);
    const side = cross(minus(b, a), minus(c, b));
    const size = Math.hypot(...side);
    const oxygen = point.map((x, k) => x + (size ? side[k] / size : 1));
    const shared = { resi, chain: "A", resn: "ALA", ss: kinds[i], color: colourOf(i) };
    return [
      { ...shared, ...byAxis(point), atom: "CA", elem: "C", inFocus: inFocus(i) },
      { ...shared, ...byAxis(oxygen), atom: "O", elem: "O" },
    ];
  });
}
