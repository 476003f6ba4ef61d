// The gallery of medoid patterns. A pattern is its number less one.

const tileOf = (pattern) => $("gallery").querySelector(`[value="${pattern}"]`);

function patternCanvas(pattern) {
  const { size, windows } = data.patterns;
  const shade = (i, j) => windows[(pattern * size + i) * size + j];
  return paintDistances(make("canvas", { className: "window" }), size, shade);
}

function patternButton(pattern) {
  const onclick = () => goToPattern(pattern);
  const title = `Pattern ${pattern + 1}`;
  return make("button", { className: "thumbnail", title, onclick }, patternCanvas(pattern));
}

function describePattern(pattern) {
  const picture = Object.assign(patternCanvas(pattern), { style: "width: 70px; margin-top: 4px" });
  return [`Pattern ${pattern + 1}`, `${percent(data.patterns.share[pattern])} of windows`, picture];
}

function choosePattern(pattern) {
  const { share, spread, sources, corners, size } = data.patterns;
  const stretch = (k) => `${corners[2 * pattern + k]}–${corners[2 * pattern + k] + size - 1}`;
  const current = data.ids.indexOf(sources[pattern]);
  const source =
    current < 0 ? sources[pattern] : link(sources[pattern], () => showOnMap({ current }));
  $("pattern").replaceChildren(
    make("h3", {}, `Pattern ${pattern + 1}`),
    patternCanvas(pattern),
    make("p", {}, make("b", {}, percent(share[pattern])), " of all windows"),
    make("p", {}, "in ", make("b", {}, percent(spread[pattern])), " of the structures"),
    make(
      "p",
      { className: "caption" },
      `Its medoid is positions ${stretch(0)} against ${stretch(1)} of `,
      source,
    ),
  );
  press($("gallery").children, tileOf(pattern));
}

function goToPattern(pattern) {
  addStep();
  choosePattern(pattern);
  tileOf(pattern).scrollIntoView({ block: "center" }); // Within the gallery, which scrolls too.
  $("patterns").scrollIntoView();
  tileOf(pattern).focus();
}

function startPatterns() {
  const { share } = data.patterns;
  const tiles = Array.from(share, (own, value) => {
    const words = make(
      "span",
      {},
      make("b", {}, value + 1),
      own && own < 1e-4 ? "<0.01%" : `${(100 * own).toFixed(own < 0.1 ? 2 : 0)}%`,
    );
    return make(
      "button",
      { value, onclick: () => choosePattern(value) },
      patternCanvas(value),
      words,
    );
  });
  const commonest = upTo(share.length).sort((a, b) => share[b] - share[a]);
  const arrange = (order) =>
    $("gallery").replaceChildren(...(order === "number" ? tiles : commonest.map((k) => tiles[k])));
  segments(
    $("pattern-order"),
    [
      ["number", "By number"],
      ["common", "Commonest first"],
    ],
    "number",
    arrange,
  );
  arrange("number");
  choosePattern(0);
}
