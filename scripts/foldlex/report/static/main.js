// Start each section that the run has: the map first, and the rest once that can be used.

// For tests and benchmarks to wait on.
function reach(stage) {
  performance.mark(stage);
  document.body.dataset.stage = stage;
}

$("copy").onclick = () => {
  getSelection().selectAllChildren($("citation"));
  // The clipboard API is not open to every local file.
  $("copied").textContent = document.execCommand("copy") ? "Copied" : "Selected: now copy it";
};

if (data.ids) {
  startLegend();
  startFinding();
  startSelection();
  await startMap();
  startInspector();
  startHistory();
}
reach("usable");

const later = [
  $("families") && startFamilies,
  $("alignments") && startAlignments,
  $("complexes") && startComplexes,
  data.patterns && startPatterns,
  data.topology && startTopology,
  ...data.curves.map((rows, number) => () => drawAccuracy(rows, number)),
];
for (const start of later.filter(Boolean)) {
  await nextFrame();
  await start();
}
await details;
reach("complete");
