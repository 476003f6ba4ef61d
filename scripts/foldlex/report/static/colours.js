// The colour of each value of a column, and of distances.

const VIRIDIS = ["#440154", "#414487", "#2a788e", "#22a884", "#7ad151", "#e8d421"];
const DISTANCES = ["#14264d", "#2f5fa3", "#6fb0cf", "#cfe6e4", "#fafbf6"];
const SHADES = 24;

function blend(stops, share) {
  const place = Math.max(0, Math.min(1, share)) * (stops.length - 1);
  const lower = Math.min(Math.floor(place), stops.length - 2);
  const channel = (stop, k) => parseInt(stops[stop].slice(1 + 2 * k, 3 + 2 * k), 16);
  const mixed = (k) =>
    channel(lower, k) + (place - lower) * (channel(lower + 1, k) - channel(lower, k));
  return [0, 1, 2].map((k) => Math.round(mixed(k)));
}

const hex = (rgb) => `#${rgb.map((channel) => channel.toString(16).padStart(2, "0")).join("")}`;
const paler = (colour, share) => hex(blend([colour, "#ffffff"], share));

// Numbers that span a wide range get a logarithmic scale.
function scaleOf(column) {
  const known = column.numbers.filter(Number.isFinite).sort();
  const [least, most] = [known[0], known.at(-1)];
  const [to, from] = least > 0 && most > 15 * least ? [Math.log, Math.exp] : [Number, Number];
  const span = to(most) - to(least);
  return {
    least,
    most,
    share: (number) => (span ? (to(number) - to(least)) / span : 0.5),
    number: (share) => from(to(least) + share * span),
  };
}

// By code. Only the commonest categories get a colour of their own.
function coloursOf(column) {
  const { categories, other, missing, fixed } = data.palette;
  if (!column.colours && column.numbers) {
    const { share } = scaleOf(column);
    const shades = upTo(SHADES + 1).map((k) => hex(blend(VIRIDIS, k / SHADES)));
    column.colours = Array.from(
      column.numbers,
      (x) => shades[Math.round(share(x) * SHADES)] ?? missing,
    );
  }
  // Novelty's verdicts have fixed colours, and its rarer values take those from the far end.
  const colourOf = (value, code) =>
    column.name === "novelty"
      ? (fixed.novelty[value] ?? categories.at(-1 - code))
      : categories[code];
  column.colours ??= column.values.map((value, code) => colourOf(value, code) ?? other);
  return column.colours;
}

const DISTANCE_SHADES = upTo(256).map((k) => [...blend(DISTANCES, k / 255), 255]);

// `shade(i, j)` runs from 0, near, to 255.
function paintDistances(canvas, size, shade) {
  const image = new ImageData(size, size);
  for (let k = 0; k < size * size; k++) {
    image.data.set(DISTANCE_SHADES[shade(Math.floor(k / size), k % size)], 4 * k);
  }
  canvas.width = canvas.height = size;
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
  return canvas;
}
