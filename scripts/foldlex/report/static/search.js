// Which structures a text means: by their ids, accessions and files, labels and metadata.

// Words, or phrases in quotation marks. The brackets and commas of a pasted list are dropped.
const WORD = /"([^"]+)"|'([^']+)'(?![^\s,;)\]])|[^\s,;"'()[\]][^\s,;"()[\]]*/g;
const LABEL_CODE = /^([a-l]|\d+)(\.\d+)+$/;
const FILE_SUFFIX = /(\.(pdb\d*|ent|cif|mmcif|pdbx|bcif|fcz))?(\.(gz|bz2|xz))?$/;

const straightened = (text) => text.replace(/[“”]/g, '"').replace(/[‘’]/g, "'");
// Text as it is compared: also a no-break space, or an accent that is stored apart, is as typed.
const folded = (text) => straightened(text).normalize("NFKC").toLowerCase();

function wordsOf(text) {
  const matches = straightened(text).matchAll(WORD);
  return [...new Set(Array.from(matches, (found) => found[1] ?? found[2] ?? found[0]))];
}

// A test for lower-case text that holds `word`. A code is held by its own levels: c.1.1 by c.1.1.2,
// and not by c.1.10.
function containing(word) {
  if (!LABEL_CODE.test(word)) return (text) => text.includes(word);
  const code = new RegExp(`(^|[^a-z\\d.])${word.replaceAll(".", "\\.")}(?![a-z\\d])`);
  return (text) => code.test(text);
}

// A test for text that holds every word that the reader has `typed`.
function filterOf(typed) {
  const tests = wordsOf(typed.toLowerCase()).map(containing);
  return (text) => tests.every((test) => test(folded(text)));
}

// The structures of each id, accession and file's name, which are in lower case and lack a suffix.
const structuresByName = once(() => {
  const named = new Map();
  data.ids.forEach((id, row) => {
    const names = [id, data.accessions?.[row], valueOf(data.files, row)].filter(Boolean);
    for (const name of new Set(names.map((x) => x.toLowerCase().replace(FILE_SUFFIX, "")))) {
      if (!named.has(name)) named.set(name, []);
      named.get(name).push(row);
    }
  });
  return named;
});

const rowOfId = once(() => new Map(data.ids.map((id, row) => [id, row])));

// An exact id comes first, since a file may have both a chain A and a chain a.
function structuresNamed(word) {
  if (rowOfId().has(word)) return [rowOfId().get(word)];
  const name = word.toLowerCase().replace(FILE_SUFFIX, "");
  return structuresByName().get(name) ?? structuresByName().get(name.split("/").at(-1)) ?? [];
}

// What is searched, in lower case. A number matches only as a whole, so it has no `texts`.
const searchedFields = once(() => {
  const lower = (texts) => texts.map((text) => folded(text ?? ""));
  const ofNames = (names) => ({ codes: upTo(names.length), values: [], texts: lower(names) });
  const ofColumn = (column) => ({
    column,
    codes: column.codes,
    values: lower(column.values),
    texts: column.numbers ? [] : lower(column.values.map((_, code) => captionOf(column, code))),
  });
  const isSearched = ({ group, numbers }) =>
    numbers ? group === "Your metadata" : !["Clusters", "Complexes"].includes(group);
  return [
    ofNames(data.ids),
    ofNames(data.accessions ?? []),
    ...[...data.columns.filter(isSearched), data.files].map(ofColumn),
  ];
});

// Add the structures with a value that passes `matches(field)` to `found`, each with that value.
function addMatches(found, matches) {
  for (const field of searchedFields()) {
    const passes = matches(field);
    if (!passes.includes(true)) continue;
    field.codes.forEach((code, row) => {
      if (passes[code] && !found.has(row))
        found.set(row, field.column ? captionOf(field.column, code) : "");
    });
  }
  return found;
}

// Maps from a structure to the value that matched. If `typed` is the whole of some name or value,
// as "new" is, then `best` leaves out those that only contain it, as "partly new" does.
function matchesOf(typed) {
  const word = folded(typed);
  const named = new Map(structuresNamed(typed).map((row) => [row, ""]));
  const whole = addMatches(named, ({ values }) => values.map((value) => value === word));
  const all = addMatches(new Map(whole), ({ texts }) => texts.map(containing(word)));
  return { best: whole.size && !LABEL_CODE.test(word) ? whole : all, all, isWhole: whole.size > 0 };
}

function matchesOfEvery(words) {
  const common = (a, b) => new Map([...a].filter(([row]) => b.has(row)));
  let { best, all } = matchesOf(words[0]);
  for (const word of words.slice(1)) {
    if (!all.size) break;
    const next = matchesOf(word);
    [best, all] = [common(best, next.best), common(all, next.all)];
  }
  return { best: best.size ? best : all, all };
}

// The structures that have every word of `text`, in any order; or that it lists by name. A list
// also gives the names that are `absent`.
function search(text) {
  const [phrase, words] = [matchesOf(text), wordsOf(text)];
  if (phrase.isWhole || !words.length) return phrase;
  const absent = words.filter((word) => !structuresNamed(word).length);
  if (words.length - absent.length < 2) {
    const found = matchesOfEvery(words);
    if (found.all.size || absent.length === words.length) return found;
  }
  const listed = new Map(words.flatMap(structuresNamed).map((row) => [row, ""]));
  return { best: listed, all: listed, absent };
}
