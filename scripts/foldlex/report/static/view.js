// The part of the map that is in sight. It is kept here and given to Plotly at each drawing, since
// Plotly's own memory of it is lost when the data change, and widens at each change of size.

// Once the reader has moved it: the ranges of the two axes, or in 3-D the camera.
let view = null;

function extentOf(numbers) {
  let [least, most] = [Infinity, -Infinity];
  for (const x of numbers) {
    if (x < least) least = x;
    if (x > most) most = x;
  }
  return [least, most];
}

function wholeRange(...arrays) {
  const [least, most] = extentOf(arrays.flatMap(extentOf).filter(Number.isFinite));
  const pad = (data.ids.length < 20 ? 0.3 : 0.05) * (most - least) || 1;
  return [least - pad, most + pad];
}

function wholeCamera() {
  const far = state.space === "svd" ? 1.4 : 1;
  return { eye: { x: far, y: far, z: 0.6 * far }, center: { x: 0, y: 0, z: -0.1 } };
}

// `changes` are those of a `plotly_relayout` event.
function rememberView(changes, layout) {
  if (changes["scene.camera"]) view = { camera: changes["scene.camera"] };
  else if (Object.keys(changes).some((key) => key.includes("axis.range")))
    view = { ranges: [[...layout.xaxis.range], [...layout.yaxis.range]] };
}

// If a zoomed plane misses any of these structures, centre it on them and widen it as far as needed.
// Returns whether it moved.
function bringIntoView(rows) {
  if (!view?.ranges) return false;
  const extents = coordinates().map((axis) => extentOf(rows.map((row) => axis[row])));
  if (view.ranges.every(([from, to], k) => from <= extents[k][0] && extents[k][1] <= to))
    return false;
  view.ranges = view.ranges.map(([from, to], k) => {
    const [least, most] = extents[k];
    const reach = Math.max(to - from, 1.2 * (most - least)) / 2;
    return [(least + most) / 2 - reach, (least + most) / 2 + reach];
  });
  return true;
}

// In 3-D, step back until the whole cloud is in sight, from the same direction.
function stepBack() {
  if (!view?.camera) return;
  const whole = wholeCamera();
  const length = ({ x, y, z }) => Math.hypot(x, y, z);
  const { eye } = view.camera;
  const scale = Math.max(1, length(whole.eye) / length(eye));
  view.camera = { ...whole, eye: { x: scale * eye.x, y: scale * eye.y, z: scale * eye.z } };
}
