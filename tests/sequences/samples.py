"""One made-up UniProt entry, in each of its formats."""

import json

SEQUENCE = "ACDEFGHIKLMNPQRSTVWY" * 4
PROVEN, PREDICTED = "ECO:0000269", "ECO:0000255"
JSON_NAMES = {
    "SIGNAL": "Signal",
    "TRANSMEM": "Transmembrane",
    "INTRAMEM": "Intramembrane",
    "TOPO_DOM": "Topological domain",
    "LIPID": "Lipidation",
    "TRANSIT": "Transit peptide",
}
USUAL = [
    ("SIGNAL", "1..10", "", PROVEN),
    ("TOPO_DOM", "11..20", "Extracellular", PREDICTED),
    ("TRANSMEM", "21..40", "Helical; Name=1", PREDICTED),
    ("TOPO_DOM", "41..50", "Cytoplasmic", PREDICTED),
    ("TRANSMEM", "51..60", "Beta stranded", PROVEN),
    ("INTRAMEM", "61..65", "Pore-forming", PROVEN),
]
USUAL_LABELS = "S" * 10 + "O" * 10 + "M" * 20 + "I" * 10 + "B" * 10 + "U" * 5 + "." * 15


def as_flat(features, accession="P12345", fragment=False):
    lines = ["ID   TEST_HUMAN              Reviewed;          80 AA.", f"AC   {accession}; Q00001;"]
    lines += ["DE   RecName: Full=Test;", *["DE   Flags: Fragment;"] * fragment]
    for key, place, note, code in features:
        lines += [f"FT   {key:16}{place}", f'FT{"":19}/note="{note}"']
        lines += [f'FT{"":19}/evidence="{code}"']
    lines += ["SQ   SEQUENCE   80 AA;  9000 MW;  0000000000000000 CRC64;", f"     {SEQUENCE}", "//"]
    return "\n".join(lines) + "\n"


def as_json(features, accession="P12345", fragment=False):
    def position(text):
        if text == "?":
            return {"value": None, "modifier": "UNKNOWN"}
        modifier = {"<": "OUTSIDE", ">": "OUTSIDE", "?": "UNSURE"}.get(text[0], "EXACT")
        return {"value": int(text.lstrip("<>?")), "modifier": modifier}

    def feature(key, place, note, code):
        isoform, _, place = place.rpartition(":")
        location = dict(zip(("start", "end"), map(position, place.split("..")), strict=True))
        return {
            "type": JSON_NAMES[key],
            "location": location | ({"sequence": isoform} if isoform else {}),
            "description": note,
            "evidences": [{"evidenceCode": code}],
        }

    entry = {
        "primaryAccession": accession,
        "proteinDescription": {"flag": "Fragment"} if fragment else {},
        "features": [feature(*each) for each in features],
        "sequence": {"value": SEQUENCE},
    }
    return json.dumps({"results": [entry]}, indent=1)


def as_tsv(features, accession="P12345", fragment=False):
    cells = [
        "; ".join(f'{k} {p}; /note="{n}"; /evidence="{e}"' for k, p, n, e in features if k == key)
        for key in JSON_NAMES
    ]
    header = "Entry\tSequence\tFragment\tSignal peptide\tTransmembrane\tIntramembrane"
    row = "\t".join([accession, SEQUENCE, "fragment" * fragment, *cells])
    return f"{header}\tTopological domain\tLipidation\tTransit peptide\n{row}\n"
