"""What the page says of one protein: its domains, complex, family's alignment and signal."""

import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect
from scipy.spatial.transform import Rotation

from foldlex import align_structures, build_index, write_report
from foldlex.cli import cli
from foldlex.report import alignments, details, domains
from report.browsing import downloaded, downloaded_text, find, opened
from report.samples import MARKUP, SCRIPT, backbone_of, columns_of, unpacked

PROTEASES = {"1a0j_A": MARKUP, "1abi_H": "thrombin", "1ae5_A": "azurocidin"}
FUSED = ("2hhb_A", "1ubi_A", "1hel_A", "2hhb_B")
LABELS = f"""id\tlabel\tfold_name\tsuperfamily_name
globin_A\ta.1.1.2\tGlobin-like\t{SCRIPT}
globin_B\ta.1.1.2\tGlobin-like\t{SCRIPT}
lysozyme\td.2.1.2\tLysozyme-like\tLysozyme-like
cytochrome\ta.3.1.1\tCytochrome c\tCytochrome c
"""
# Each protein's class, kind of signal, and regions with their ends.
TOPOLOGIES = {
    "secreted": ("SP+NO_HELIX", "sec", {"signal_peptide": 20, "outside": 90}),
    "receptor": ("SP+TM", "sec", {"signal_peptide": 20, "transmembrane_helix": 45, "inside": 90}),
    "lipo receptor": ("SP+NO_HELIX", "lipoprotein", {"signal_peptide": 18, "outside": 90}),
    "soluble": ("NO_HELIX", None, {"no_helix": 90}),
}


def write_topologies(folder):
    summary, regions = [], []
    for id_, (class_, signal, ends) in TOPOLOGIES.items():
        helices = int("transmembrane_helix" in ends)
        summary.append((id_, class_, signal, ends.get("signal_peptide"), helices))
        regions += [(id_, *region) for region in ends.items()]
    table = pd.DataFrame(summary, columns=["id", "class", "signal_type", "signal_end", "helices"])
    table = table.assign(length=90, barrel=False, p_signal=0.9, p_helix=0.1)
    table.astype({"signal_end": "Int32"}).to_parquet(folder / "topology.summary.parquet")
    table = pd.DataFrame(regions, columns=["id", "type", "end"]).assign(confidence=0.9)
    table.to_parquet(folder / "topology.parquet")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, chain, joined):
    """The tables of a fusion of four domains, a family, and a dimer with a turned copy."""
    folder = tmp_path_factory.mktemp("findings")
    turn = Rotation.from_rotvec([1, 2, 0.5])

    def row(id_, source, ca=None, **cells):
        ca = np.float32(source.ca if ca is None else ca)
        return {"id": id_, "sequence": source.letters.tobytes().decode(), "ca": ca.ravel(), **cells}

    def dimer(name, move):
        halves = {each: chain(f"2hhb_{each}") for each in "AB"}
        return [
            row(f"{name}_{each}", half, move(half.ca), structure=name, chain=each)
            for each, half in halves.items()
        ]

    fusion, ranges = joined(*FUSED)
    numbers = np.arange(len(fusion.ca)) - 2
    numbers[ranges[1][0] - 1 : ranges[1][1]] += 1000  # As a fusion partner is often numbered.
    own = [row("fusion", fusion, residue_numbers=numbers)]
    own += [row(name, chain(id_)) for id_, name in PROTEASES.items()]
    own += dimer("dimer", lambda ca: ca) + dimer("turned", lambda ca: turn.apply(ca) + 9)
    reference = dimer("globin", turn.inv().apply)
    reference += [row("lysozyme", chain("1dpx_A")), row("cytochrome", chain("1m60_A"))]
    pd.DataFrame(own).to_parquet(folder / "own.parquet")
    pd.DataFrame(reference).to_parquet(folder / "reference.parquet")
    (folder / "labels.tsv").write_text(LABELS)
    write_topologies(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for command in (
            "read own.parquet -o structures.parquet",
            "index structures.parquet -o index",
            "index reference.parquet -o reference_index",
            "domains index -o domains.parquet",
            "search index -o hits.parquet",
            "search index reference_index -o reference_hits.parquet",
            "classify index reference_index --labels labels.tsv -o classification.parquet",
            "cluster index -o clusters.parquet",
            "layout index -o layout.parquet",
            "search index --complexes -o wholes.parquet",
            "search index reference_index --complexes -o reference_wholes.parquet",
            "cluster index --complexes -o whole_clusters.parquet",
        ):
            result = CliRunner().invoke(cli, [*command.split(), "--threads=1"])
            assert result.exit_code == 0, result.output
    named = {path.stem: path for path in folder.glob("*.parquet")}
    named |= {name: folder / name for name in ("index", "reference_index")}
    wholes = {"hits": "wholes", "reference_hits": "reference_wholes", "clusters": "whole_clusters"}
    return named | {f"complexes/{name}": named[stem] for name, stem in wholes.items()}


def report(inputs, path, without=()):
    named = {name: each for name, each in inputs.items() if name not in without}
    write_report(named, path, labels=inputs["index"].with_name("labels.tsv"), threads=1)
    return path


@pytest.fixture(scope="module")
def whole_report(inputs):
    return report(inputs, inputs["index"].with_name("report.html"))


@pytest.fixture(scope="module")
def shared_page(browser, whole_report):
    with opened(browser, whole_report) as page:
        yield page


class Held:
    """The details in a page, and those of the fusion's domains."""

    def __init__(self, path):
        self.details, ids = unpacked(path, "details"), unpacked(path, "data")["ids"]
        self.names, self.domains = ids + self.details["reference"]["ids"], self.details["domains"]
        self.fused = range(*self.domains["offsets"][ids.index("fusion") :][:2])

    def backbone(self, name):
        return backbone_of(self.details, self.names.index(name))

    def residues(self, domain):
        first, end = self.domains["segmentOffsets"][domain : domain + 2]
        bounds = self.domains["segments"].reshape(-1, 2)[first:end]
        return np.concatenate([np.arange(*each) for each in bounds])

    def hits(self, side, domain):
        """Each of a domain's hits, by its target's id."""
        hits = self.domains["hits"][side]
        return {self.names[hits["target"][n]]: n for n in range(*hits["offsets"][domain:][:2])}


def share_on(ca, other, transform):
    """The share of the atoms in `ca` that are within 3 Å of one of `other`, once that is moved."""
    transform = np.reshape(transform, (3, 4))
    moved = other @ transform[:, :3].T + transform[:, 3]
    return (np.linalg.norm(ca[:, None] - moved, axis=2).min(axis=1) < 3).mean()


@pytest.mark.parametrize("without", [(), ("classification",)])
def test_each_domain_has_its_residues_and_its_own_hits(inputs, joined, tmp_path, without):
    held = Held(report(inputs, tmp_path / "page.html", without))
    globins = {"globin_A", "globin_B"}
    relatives = [globins, set(), {"lysozyme"}, globins]
    hits, fusion = held.domains["hits"]["reference"], held.backbone("fusion")
    for domain, (first, last), wanted in zip(held.fused, joined(*FUSED)[1], relatives, strict=True):
        residues, found = held.residues(domain), held.hits("reference", domain)
        assert len(set(residues) ^ set(range(first - 1, last))) < 15
        assert {name for name, n in found.items() if hits["log_evalue"][n] < -3} == wanted
        for name in wanted:  # The second globin's hits are repeats, and must lie on that copy.
            transform = hits["transform"].reshape(-1, 12)[found[name]]
            assert share_on(fusion[residues], held.backbone(name), transform) > 0.8
    assert ("novelty" in held.domains["cells"]) == (not without)


@pytest.mark.parametrize("limit", ["MAX_CUT_DOMAINS", "MAX_DOMAIN_SUPERPOSITIONS"])
def test_unknown_domains_are_the_first_to_be_superposed(inputs, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(details, limit, 1)
    held = Held(report(inputs, tmp_path / "page.html"))
    (domain,) = {
        domain
        for hits in held.domains["hits"].values()
        for domain in np.searchsorted(hits["offsets"], np.flatnonzero(hits["aligned"]), "right") - 1
    }
    cells = held.domains["cells"]
    assert cells["novelty"][domain] != "known"
    assert held.hits("nearest", domain).keys() == {cells["target"][domain]}


def test_a_large_set_lists_only_so_many_domains(inputs, tmp_path, monkeypatch):
    monkeypatch.setattr(details, "MAX_STRUCTURES", 1)
    monkeypatch.setattr(domains, "MAX_CLASSIFIED", 2)
    path = report(inputs, tmp_path / "page.html")
    held, shown = Held(path), unpacked(path, "data")["shown"]
    counts = np.diff(held.domains["offsets"])
    assert counts[shown == 1].all() and counts[shown == 0].sum() <= 2
    assert np.array_equal(counts > 0, held.domains["listed"] == 1)


def test_complexes_are_superposed_as_wholes(whole_report):
    held, ids = Held(whole_report), unpacked(whole_report, "data")["complexes"]["ids"]
    assert sorted(ids) == ["dimer", "turned"]
    clusters = columns_of(whole_report)["complex_cluster"]
    assert len(clusters) == 4 and len(set(clusters.values())) == 1
    dimer = np.concatenate([held.backbone(f"dimer_{each}") for each in "AB"])
    for side, target in (("own", "turned"), ("reference", "globin")):
        (hit,) = [x for x in held.details["complexHits"][side] if ids[x["query"]] == "dimer"]
        assert [held.names[chain] for chain in hit["chains"]] == [f"{target}_A", f"{target}_B"]
        other = np.concatenate([backbone_of(held.details, chain) for chain in hit["chains"]])
        assert share_on(dimer, other, hit["transform"]) == 1


def test_a_familys_alignment_is_that_of_align(inputs, whole_report, tmp_path, monkeypatch):
    def proteases(path):
        held = Held(path)
        return next(
            each | {"ids": {held.names[row] for row in each["members"]}}
            for each in held.details["alignments"]
            if held.names[each["members"][0]] in PROTEASES.values()
        )

    table = pd.read_parquet(inputs["structures"])
    wanted = align_structures(table[table.id.isin(PROTEASES.values())], threads=1)
    found = proteases(whole_report)
    assert (found["fasta"], found["newick"]) == (wanted.fasta, wanted.newick + "\n")

    monkeypatch.setattr(alignments, "MAX_MEMBERS", 2)
    families = pd.read_parquet(inputs["clusters"]).query("level == 'family'").set_index("id")
    ids = proteases(report(inputs, tmp_path / "page.html"))["ids"]
    assert len(ids) == 2 and families.representative["thrombin"] in ids
    monkeypatch.setattr(alignments, "MAX_RESIDUES", 500)
    assert "holds 1 of the 2 families" in report(inputs, tmp_path / "page.html").read_text("utf-8")


def test_a_chain_that_was_compared_is_not_skipped(inputs, tmp_path):
    """Release 0.1 listed those without an LFF profile too."""
    rows = [("thrombin", "a.pdb", "too short", "no window"), ("b", "b.pdb", "damaged", "cut off")]
    path = tmp_path / "skipped.parquet"
    pd.DataFrame(rows, columns=["id", "file", "cause", "detail"]).to_parquet(path)
    page = report(inputs | {"skipped": path}, tmp_path / "page.html").read_text("utf-8")
    overview = re.sub("<[^>]*>", "", page[page.index('id="overview"') : page.index('id="map"')])
    assert "1 skipped" in overview and "no window" not in overview
    assert "1 file gave 8 chains\n" in overview


def test_what_the_reference_skipped_is_told_apart(inputs, example_folder, tmp_path):
    (tmp_path / "empty.pdb").touch()
    files = [tmp_path / "empty.pdb", example_folder / "files/1ubi_A.pdb.gz"]
    build_index(files, tmp_path / "index", threads=1)
    own = {name: inputs[name] for name in ("structures", "index", "layout", "reference_hits")}
    theirs = {"reference_index": tmp_path / "index", "skipped": tmp_path / "index/skipped.parquet"}
    write_report(own | theirs, tmp_path / "page.html", threads=1)
    assert "in the reference (1)" in (tmp_path / "page.html").read_text("utf-8")


# In the browser.


def test_domains_say_what_they_are_and_why(page):
    find(page, "fusion")
    cards = page.locator(".domain")
    expect(cards).to_have_count(4)
    expect(cards.nth(0)).to_contain_text(f"{SCRIPT}knownIn a.1 Globin-like")
    expect(cards.nth(1)).to_contain_text(re.compile(r"new.*nearest is.*0\.\d\d \(under 0\.5\)"))
    assert not page.locator("main script, main img[src=x]").count()
    colours = page.evaluate("""() => {
        const viewer = document.querySelector("#viewer canvas")._3dmol_viewer;
        const atoms = viewer.selectedAtoms({ atom: "CA" });
        return [70, 180, 280, 420].map((residue) => atoms[residue].color);
    }""")
    assert len(set(colours)) == 4
    for number, colour in enumerate(colours, 1):
        rgb = "rgb({}, {}, {})".format(*bytes.fromhex(colour[1:]))
        bar = page.locator("#domain-bar b", has_text=str(number)).first
        expect(bar).to_have_css("background-color", rgb)


def test_the_keyboard_superposes_a_domains_hit_in_sight_on_a_low_screen(page):
    page.set_viewport_size({"width": 1366, "height": 650})
    find(page, "fusion")
    card = page.locator(".domain").nth(2)
    card.locator("> button").press("Enter")
    for _ in range(2):  # Past the verdict's target, to the first hit.
        page.keyboard.press("Tab")
    page.keyboard.press("Space")
    expect(page.locator("#viewer-caption")).to_contain_text(re.compile("Domain 3 lysozyme.*RMSD 0"))
    for each in ("#viewer", "#viewer-caption", "#findings tr.chosen"):
        box = page.locator(each).bounding_box()
        assert box["y"] >= 44 and box["y"] + box["height"] <= 651

    view = "document.querySelector('#viewer canvas')._3dmol_viewer.getView()"
    before = page.evaluate(view)
    page.press("#viewer", "ArrowLeft")
    assert page.evaluate(view) != before


def test_a_complex_and_an_alignment_are_opened(page):
    page.click("#complex-clusters tbody tr")
    expect(page.locator("#selected")).to_have_text("4 selected")
    expect(page.locator("#viewer-caption")).to_contain_text("All of")
    expect(page.locator("#facts")).to_contain_text("2 complexes")
    page.click("#complex .reference tbody tr")
    expect(page.locator("#viewer-caption")).to_contain_text("RMSD 0.0 Å; chains A:A, B:B")
    page.locator("#complex p button").press("Enter")
    expect(page.locator("#current")).to_contain_text("_B")
    expect(page.locator("#current")).to_be_focused()

    find(page, "thrombin")
    page.click("#facts >> text=alignment")
    expect(page.locator("#aligned-picture")).to_be_in_viewport()
    page.wait_for_function("document.querySelector('#aligned-picture img').naturalWidth > 900")
    assert f">{MARKUP}\n" in downloaded_text(page, "#aligned-files >> text=FASTA")


def test_every_signal_peptide_is_listed_and_counts_follow_the_search(page):
    expect(page.locator("#overview")).to_contain_text("3 with a signal 2 Sec, 1 lipoprotein")
    page.select_option("#topology-class", "signal peptide")
    assert downloaded(page, "#topology-download").keys() == TOPOLOGIES.keys() - {"soluble"}
    expect(page.locator("#topologies .lipoprotein")).to_have_count(1)
    page.fill("#topology-find", "receptor")
    expect(page.locator("#topology-class")).to_contain_text("signal peptide (2)Sec signal (1)")
    page.fill("#topology-find", "soluble")
    expect(page.locator("#topology-download")).to_be_disabled()
