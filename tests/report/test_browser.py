"""The page in headless Chromium and Firefox."""

import re

from playwright.sync_api import expect

from foldlex import write_report
from foldlex.core.palette import FIXED
from foldlex.report import details
from report.browsing import downloaded, find, opened
from report.samples import FORMULA, MARKUP, SCRIPT


def test_the_first_screen(page):
    for text in (
        "10 structures",
        "12 chains, of which 2 were skipped",
        "3 structures are new",
        "too short (1)",
        "such as absent",
    ):
        expect(page.locator("#overview")).to_contain_text(text)


def test_a_click_shows_a_structure_and_then_a_superposition(page):
    name = page.locator("#plot .textpoint", has_text="2hhb_A")
    name.scroll_into_view_if_needed()
    box = name.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] - 9)
    expect(page.locator("#current")).to_have_text("2hhb_A")
    expect(page.locator("#classification")).to_contain_text("a.1.1")
    alone = page.locator("#viewer").screenshot()
    page.click("#hits .reference tr:has-text('2hhb_B')")
    expect(page.locator("#viewer-caption")).to_contain_text("RMSD 1.")
    assert page.locator("#viewer").screenshot() != alone

    # What the viewer holds: most atoms of the one chain lie on an atom of the other.
    share = page.evaluate("""() => {
        const viewer = document.querySelector("#viewer canvas")._3dmol_viewer;
        const [a, b] = [0, 1].map((model) => viewer.selectedAtoms({ model, atom: "CA" }));
        const near = (p) => b.some((q) => Math.hypot(p.x - q.x, p.y - q.y, p.z - q.z) < 2);
        return a.filter(near).length / a.length;
    }""")
    assert share > 0.8


def test_users_text_stays_text(page):
    find(page, "onerror")
    expect(page.locator("#current")).to_have_text(MARKUP)
    page.select_option("#colour", SCRIPT)
    page.locator("#legend button", has_text=SCRIPT).click()
    expect(page.locator("#selection")).to_contain_text(SCRIPT)
    assert not page.locator("main img[src=x], main svg a, main script").count()
    page.click("#clear")
    row = downloaded(page)[f"'{FORMULA}"]
    assert row[SCRIPT] == "'=1+1" and row["growth_temp"] == "20"


def test_a_region_is_selected_and_downloaded(page):
    page.click("#tool >> text=Box")
    everything = downloaded(page)
    page.click("nav >> text=Map")
    box = page.locator("#plot").bounding_box()
    places = [float(row["x"]) for row in everything.values() if row["x"]]
    page.mouse.move(box["x"] + 30, box["y"] + 30)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] - 30, steps=3)
    page.mouse.up()
    expect(page.locator("#selected")).to_contain_text("selected")
    middle = (min(places) + max(places)) / 2
    left = {id_ for id_, row in everything.items() if row["x"] and float(row["x"]) < middle}
    assert downloaded(page).keys() == left
    expect(page.locator("#plot .selectionlayer path")).to_have_count(0)
    page.click("#clear")


def test_every_colouring_and_layout_draws(page):
    for name in page.locator("#colour option").evaluate_all("all => all.map((x) => x.value)"):
        page.select_option("#colour", name)
        assert page.locator("#legend > *").count()
    page.select_option("#colour", "growth_temp")
    expect(page.locator("#legend .scale")).to_contain_text("38")
    traces = "document.getElementById('plot').data"
    page.click("#space >> text=SVD axes")
    assert page.evaluate(f"{traces}.at(-1).x.length") == 8
    page.click("#dimensions >> text=3-D")
    page.click("#space >> text=Neighbours")
    assert page.evaluate(f"{traces}.reduce((sum, trace) => sum + trace.z.length, 0)") == 10
    find(page, "P00772")
    expect(page.locator("#viewer-caption")).to_contain_text("pLDDT")
    page.click("#dimensions >> text=2-D")


def test_families_patterns_and_sequences(page):
    page.click("#level >> text=Fold")
    page.locator("#clusters button.link").first.click()
    expect(page.locator("#selected")).to_have_text("4 selected")
    page.locator("#gallery button").nth(2).click()
    expect(page.locator("#pattern h3")).to_have_text("Pattern 3")
    page.fill("#topology-find", "cela")
    expect(page.locator("#topologies tbody tr")).to_have_count(1)
    expect(page.locator("#topologies .transmembrane_helix")).to_have_count(1)
    expect(page.locator("#curve-0 .point")).to_have_count(20)


def test_a_protein_is_found_by_its_description_enlarged_and_downloaded(page):
    page.fill("#topology-find", "elastase")
    page.click("#topologies tbody tr")
    expect(page.locator("#protein")).to_contain_text("transmembrane helix")
    expect(page.locator("#protein h3")).to_contain_text("Elastase <b> GN=CELA1")
    page.fill("#topology-find", "")
    rows = downloaded(page, "#topology-download")
    assert rows.keys() == {"sp|P00772|CELA1", f"'{FORMULA}"}
    assert (
        float(rows["sp|P00772|CELA1"]["p_helix"]) > 0.5 and rows["sp|P00772|CELA1"]["helix_ranges"]
    )


def test_domains_are_listed_and_a_pasted_list_is_selected(page):
    find(page, "2hhb_A")
    expect(page.locator("#classification")).to_contain_text("a.1.1")
    find(page, "1ubi_A")
    expect(page.locator("#classification")).to_contain_text(
        re.compile(r"new.*nearest is.*TM-score 0\.")
    )
    find(page, "1UBI_A, p00772 nowhere")
    expect(page.locator("#selected")).to_have_text("2 selected")
    expect(page.locator("#found")).to_contain_text("1 not found: nowhere")
    page.click("#clear")


def test_each_verdict_has_a_colour_of_its_own(page):
    page.select_option("#colour", "novelty")
    expect(page.locator("#legend")).to_contain_text(re.compile("new.*skipped2"))
    colours = page.locator("#legend .swatch").evaluate_all("all => all.map((x) => x.style.cssText)")
    assert len(set(colours)) == len(colours) >= 3
    assert len(set(FIXED["novelty"].values())) == len(FIXED["novelty"])
    page.select_option("#colour", "transferred_class")
    expect(page.locator("#legend")).to_contain_text("a: all α")


def test_a_new_structures_button_selects_those_that_are_alike(page):
    page.locator("#novelty .chips button", has_text="and 1 alike").click()
    expect(page.locator("#selected")).to_have_text("2 selected")
    assert {MARKUP, f"'{FORMULA}"} == downloaded(page).keys()
    page.click("#clear")


def test_a_skipped_chain_is_not_said_to_have_no_hit(page):
    find(page, "floppy")
    expect(page.locator("#classification")).to_contain_text("Skipped as disordered")
    expect(page.locator("#hits")).to_be_empty()


def test_the_citation_is_copied(page):
    page.click("#copy")
    expect(page.locator("#copied")).to_have_text("Copied")
    page.fill("#find", "")
    page.keyboard.press("ControlOrMeta+v")
    pasted = page.input_value("#find")
    page.fill("#find", "")
    assert pasted.split() == page.inner_text("#citation").split()
    citations = re.findall(r"\([A-Z][a-z]+(?:, | and )[^)]*\)", pasted)
    assert len(citations) >= 5 and all(re.search(r"\d{4}\)$", text) for text in citations)


def test_a_large_set_keeps_representatives_and_fits_a_phone(browser, results, monkeypatch):
    monkeypatch.setattr(details, "MAX_STRUCTURES", 3)
    write_report(results, results / "report.html")
    with opened(browser, results / "report.html", width=390) as page:
        expect(page.locator("#reduced")).to_contain_text("3 representatives only")
        find(page, "1ubi_A")
        expect(page.locator("#viewer-caption")).to_contain_text("representatives only")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
