// The multiple alignment and tree of a family. The picture is an image, so its text stays text.

const ALIGNMENT_FILES = [
  ["FASTA", "fasta", "fasta", "text/plain"],
  ["Tree", "newick", "nwk", "text/plain"],
  ["Picture", "svg", "svg", "image/svg+xml"],
];

const finestLevel = () => columns.get(Object.keys(data.levels)[0]);
const alignmentOf = (code) => held.alignments.find((alignment) => alignment.code === code);

function drawAlignment(code) {
  const [column, alignment] = [finestLevel(), alignmentOf(code)];
  const [number, size, count] = [
    column.values[code],
    countsOf(column)[code],
    alignment.members.length,
  ];
  const picture = $("aligned-picture").firstElementChild;
  picture.src = `data:image/svg+xml,${encodeURIComponent(alignment.svg)}`;
  $("aligned-family").value = code;
  $("aligned-select").onclick = () => showOnMap({ selection: membersOf(column, code) });
  $("aligned-files").replaceChildren(
    "Download",
    ...ALIGNMENT_FILES.map(([title, key, suffix, type]) => {
      const onclick = () => download(`${column.name}_${number}.${suffix}`, alignment[key], type);
      return make("button", { onclick }, title);
    }),
  );
  $("aligned-caption").replaceChildren(
    count < size ? `These are ${count} of its ${thousands(size)} members. ` : "",
    make("code", {}, `foldlex align RESULTS --level ${column.name} --cluster ${number} -o FOLDER`),
    " aligns all members, and writes each one superposed.",
  );
}

function openAlignment(code) {
  addStep();
  drawAlignment(code);
  $("alignments").scrollIntoView();
  $("aligned-family").focus({ preventScroll: true });
}

async function startAlignments() {
  await details;
  const column = finestLevel();
  const text = (code) =>
    `${column.title} ${captionOf(column, code)} (${thousands(countsOf(column)[code])} members)`;
  $("aligned-family").append(
    ...held.alignments.map(({ code }) => make("option", { value: code }, text(code))),
  );
  $("aligned-family").onchange = ({ target }) => drawAlignment(Number(target.value));
  drawAlignment(held.alignments[0].code);
}
