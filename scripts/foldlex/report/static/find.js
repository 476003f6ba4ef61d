// Find structures by id or accession, or by the text of a label or of the metadata.

const MOST_SUGGESTED = 8;

// Each match as [row, the text that matched]: exact ids first, then other ids, then the rest.
function findStructures(text) {
  const wanted = text.toLowerCase();
  const holds = (name) => name?.toLowerCase().includes(wanted);
  const found = new Map();
  const add = (row, why) => found.has(row) || found.set(row, why);
  data.ids.forEach((id, row) => id === text && add(row, ""));
  data.ids.forEach((id, row) => id.toLowerCase() === wanted && add(row, ""));
  data.ids.forEach((id, row) => holds(id) && add(row, ""));
  data.accessions?.forEach((accession, row) => holds(accession) && add(row, accession));
  for (const column of data.columns.filter((c) => !c.numbers && c.group !== "Clusters")) {
    const matching = column.values.map(holds);
    column.codes.forEach((code, row) => matching[code] && add(row, column.values[code]));
  }
  return [...found];
}

// A pasted list names whole ids or accessions.
function findListed(text) {
  const words = new Set(text.split(/[\s,;]+/).filter(Boolean));
  const wanted = new Set([...words].map((word) => word.toLowerCase()));
  const namesOf = (row) => [data.ids[row], data.accessions?.[row]].map((x) => x?.toLowerCase());
  const rows = upTo(data.ids.length).filter((row) => namesOf(row).some((x) => wanted.has(x)));
  const met = new Set(rows.flatMap(namesOf));
  return [rows.map((row) => [row, ""]), [...words].filter((word) => !met.has(word.toLowerCase()))];
}

function suggest() {
  const text = $("find").value.trim();
  const whole = text ? findStructures(text) : [];
  const [found, absent] = whole.length ? [whole, []] : findListed(text);
  const choice = (changes, ...words) => {
    const onclick = () => {
      $("found").hidden = true;
      update(changes);
    };
    return make("button", { onclick }, words);
  };
  const lines = found
    .slice(0, MOST_SUGGESTED)
    .map(([row, why]) => choice({ current: row }, data.ids[row], " ", make("small", {}, why)));
  if (found.length > 1) {
    const selection = found.map(([row]) => row);
    const all = choice({ selection }, make("b", {}, `Select all ${thousands(found.length)}`));
    lines.splice(whole.length ? lines.length : 0, 0, all);
  }
  if (absent.length)
    lines.push(make("p", {}, `${absent.length} not found: ${shortened(absent.join(", "), 200)}`));
  $("found").replaceChildren(...(found.length ? lines : [make("p", {}, "No structure matches.")]));
  $("found").hidden = !text;
}

function startFinding() {
  $("find").oninput = $("find").onfocus = suggest;
  $("find").addEventListener(
    "keydown",
    ({ key }) => key === "Enter" && $("found").querySelector("button")?.click(),
  );
  addEventListener(
    "click",
    ({ target }) => $("finder").contains(target) || ($("found").hidden = true),
  );
}
