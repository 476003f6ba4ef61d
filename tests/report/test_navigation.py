"""Moving about the page of the example's structures: the map's view, searching and long tables."""

import itertools
import re

import pandas as pd
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from foldlex import write_report
from foldlex.cli import cli
from foldlex.report import details
from report.browsing import downloaded, find, opened

# Cycled over the structures.
STATUSES = ("new", "partly new", "known")
CODES = ("c.1.1.1", "c.1.10.1", "c.1.1.2", "c.10.1.1", "a.1.1.1")
ORGANISMS = {9606: "Homo sapiens", 96060: "Grant’s mouse", **{k: f"strain {k}" for k in range(5)}}


@pytest.fixture(scope="session")
def about(example_structures):
    """The metadata and labels, by id."""
    ids = example_structures.ids
    cycles = {"status": STATUSES, "label": CODES, "taxon_id": ORGANISMS, "year": range(2011, 2025)}
    cells = {name: itertools.islice(itertools.cycle(x), len(ids)) for name, x in cycles.items()}
    table = pd.DataFrame({name: list(values) for name, values in cells.items()}, index=ids)
    return table.assign(organism=table.taxon_id.map(ORGANISMS)).rename_axis("id")


@pytest.fixture(scope="session")
def report(tmp_path_factory, example_folder, about):
    folder = tmp_path_factory.mktemp("navigation")
    about.drop(columns="label").to_csv(folder / "about.csv")
    commands = (
        "index structures.parquet -o index",
        "search index -o hits.parquet",
        "cluster index -o clusters.parquet",
        "profile structures.parquet --patterns 100 --windows 400 -o profiles.parquet",
        "map profiles.parquet --codebook profiles.codebook.parquet -o map.parquet",
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(details, "MAX_SUPERPOSITIONS", 1)
        reading = ["read", str(example_folder / "files"), "-o", "structures.parquet"]
        for words in (reading, *map(str.split, commands)):
            result = CliRunner().invoke(cli, words)
            assert result.exit_code == 0, result.output
        (folder / "profiles.codebook.parquet").rename("codebook.parquet")
        write_report(folder, "report.html", metadata="about.csv", labels=about.label, threads=1)
    return folder / "report.html"


@pytest.fixture(scope="module")
def shared_page(browser, report):
    with opened(browser, report) as page:
        yield page


@pytest.fixture(autouse=True)
def fresh_start(page):
    page.fill("#cluster-filter", "")
    page.evaluate("""() => {
        const pressed = "#dimensions [value='2'][aria-pressed=false], #clear:not([hidden]), #reset";
        for (const button of document.querySelectorAll(pressed)) button.click();
        document.getElementById("map").scrollIntoView();
    }""")


def ranges(page):
    """From left, right, bottom and top, what the map shows."""
    return page.evaluate("(({ xaxis, yaxis }) => [...xaxis.range, ...yaxis.range])(plot.layout)")


def drag(page, start, end):
    """Between two places on the map, which are given as shares of its width and height."""
    page.evaluate("document.getElementById('map').scrollIntoView()")
    box = page.locator("#plot").bounding_box()
    page.mouse.move(box["x"] + start[0] * box["width"], box["y"] + start[1] * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + end[0] * box["width"], box["y"] + end[1] * box["height"], steps=3)
    page.mouse.up()


def zoom(page, start, end):
    whole = ranges(page)
    page.click("#tool >> text=Zoom")
    drag(page, start, end)
    page.wait_for_function("(left) => plot.layout.xaxis.range[0] !== left", arg=whole[0])
    return ranges(page)


def is_within(row, shown):
    return shown[0] < float(row["x"]) < shown[1] and shown[2] < float(row["y"]) < shown[3]


def selected(page, text):
    find(page, text)
    return set(downloaded(page))


def test_the_map_stays_still_while_structures_are_opened(page, about):
    before, box = ranges(page), page.locator("#plot").bounding_box()
    for id_ in about.index[::26]:
        find(page, id_)
        expect(page.locator("#current")).to_have_text(id_)
    assert page.locator("#plot").bounding_box() == box
    assert ranges(page) == pytest.approx(before)
    for width in (1180, 1366):
        page.set_viewport_size({"width": width, "height": 1000})
        page.wait_for_function("plot.layout.width === plot.clientWidth")
    assert ranges(page) == pytest.approx(before)


def test_a_zoom_outlasts_tools_and_colours_so_that_a_part_can_be_selected(page):
    everything, whole = downloaded(page), ranges(page)
    zoomed = zoom(page, (0.2, 0.2), (0.7, 0.7))
    page.select_option("#colour", "status")
    for tool in ("Lasso", "Pan", "Box"):
        page.click(f"#tool >> text={tool}")
        assert ranges(page) == pytest.approx(zoomed)
    drag(page, (0.04, 0.04), (0.96, 0.96))
    expect(page.locator("#selected")).to_contain_text("selected")
    assert ranges(page) == pytest.approx(zoomed)
    chosen = downloaded(page).keys()
    assert chosen and all(is_within(everything[id_], zoomed) for id_ in chosen)
    page.click("#reset")
    assert ranges(page) == pytest.approx(whole)


def test_a_family_is_brought_into_a_zoomed_view(page):
    corner = zoom(page, (0.05, 0.05), (0.12, 0.12))
    page.locator("#clusters td > .link").first.click()
    members = downloaded(page).values()
    assert not any(is_within(row, corner) for row in members)
    assert all(is_within(row, ranges(page)) for row in members)


def test_in_space_a_click_opens_a_dot_and_a_drag_only_turns(page):
    page.set_viewport_size({"width": 1366, "height": 650})
    page.click("#dimensions >> text=3-D")
    # A structure's tag points at its dot, from straight above.
    find(page, "1ubi_A")
    page.evaluate("document.getElementById('map').scrollIntoView()")
    tag = page.wait_for_function("""() => {
        const tag = document.querySelector("#plot .annotation-text-g"); // Made anew at each frame.
        return tag?.textContent === "1ubi_A" && tag.getBoundingClientRect().toJSON();
    }""").json_value()
    x, y = tag["x"] + tag["width"] / 2, tag["y"] + tag["height"] / 2 + 28
    find(page, "2hhb_A")

    def point():
        page.mouse.move(x, y, steps=2)
        expect(page.locator("#tooltip")).to_be_visible()
        return page.inner_text("#tooltip b")

    pointed = point()
    page.mouse.click(x, y)
    expect(page.locator("#current")).to_have_text(pointed)
    find(page, "2hhb_A")
    eye = "plot.layout.scene.camera.eye"
    before = page.evaluate(eye)
    page.mouse.move(x + 1, y)
    point()
    page.mouse.down()
    page.wait_for_timeout(300)
    page.mouse.move(x + 60, y, steps=2)
    page.wait_for_timeout(300)
    page.mouse.up()
    turned = page.evaluate(eye)
    page.select_option("#colour", "status")
    assert page.evaluate(eye) == pytest.approx(turned, abs=0.02) != before
    assert page.inner_text("#current") == "2hhb_A"


def test_a_code_or_a_whole_value_finds_only_its_own(page, about):
    assert selected(page, "c.1.1") == set(about.index[about.label.str.startswith("c.1.1.")])
    assert selected(page, "NEW") == set(about.query("status == 'new'").index)
    assert selected(page, "partly new") == set(about.query("status == 'partly new'").index)
    assert selected(page, "9606") == set(about.query("taxon_id == 9606").index)
    assert selected(page, "mouse grant’s") == set(about.query("taxon_id == 96060").index)
    wanted = about.query("taxon_id == 9606 and status == 'new'")
    assert selected(page, "sapiens new homo") == set(wanted.index)
    page.fill("#find", "new")
    page.click("#found >> text=that contain it")
    expect(page.locator("#selected")).to_have_text(f"{sum(about.status != 'known')} selected")


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("""["1ubi_A", '2hhb_A']""", {"1ubi_A", "2hhb_A"}),
        ("files/1ubi_A.pdb.gz 2HHB_B.cif", {"1ubi_A", "2hhb_B"}),
        ("1ubi_A nowhere", {"1ubi_A"}),
    ],
)
def test_a_pasted_list_is_what_is_downloaded(page, text, ids):
    find(page, "known")
    assert selected(page, text) == ids


def test_suggestions_and_thumbnails_are_reached_by_keyboard(page):
    page.fill("#find", "2hhb")
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#current")).to_have_text("2hhb_B")
    expect(page.locator("#found")).to_be_hidden()

    page.set_viewport_size({"width": 700, "height": 650})  # Most tiles are now out of sight.
    page.locator("#clusters td > .link").nth(1).focus()
    page.keyboard.press("Tab")
    expect(page.locator("#clusters .thumbnail").first).to_be_focused()
    titles = page.locator("#clusters .thumbnail").evaluate_all("all => all.map((x) => x.title)")
    last = max(titles, key=lambda title: int(title.split()[1]))
    page.locator(f"#clusters [title='{last}']").first.press("Enter")
    expect(page.locator("#pattern h3")).to_have_text(last)
    expect(page.locator("#gallery [aria-pressed=true]")).to_be_in_viewport(ratio=0.95)
    assert page.evaluate("gallery.scrollTop") > 0


def test_a_long_selection_is_paged_sorted_and_searched(page, about):
    find(page, ",".join(about.index))
    listed, cells = page.locator("#selection"), page.locator("#selection td:first-child")
    for _ in range((len(about) - 1) // 10):
        listed.get_by_text("Next").press("Enter")
    expect(cells.last).to_have_text(about.index[-1])
    lengths = {id_: int(row["length"]) for id_, row in downloaded(page).items()}
    for extreme in (max, min):
        listed.get_by_role("button", name="Length").click()
        expect(cells.first).to_have_text(extreme(lengths, key=lengths.get))
    page.fill("#selection-filter", "mouse")
    assert downloaded(page).keys() == set(about.query("taxon_id == 96060").index)
    page.fill("#selection-filter", "nowhere")
    expect(page.locator("#download")).to_be_disabled()


def test_every_fold_is_in_the_hierarchy_and_clusters_are_searched(page):
    rows = downloaded(page)
    folds = {row["fold"] for row in rows.values()}
    tops = "hierarchy.data[0].ids.filter((id) => id.split('/').length === 2).length"
    drawn, turn = page.evaluate(tops), page.locator("#hierarchy-pager").get_by_text("Next")
    while turn.is_enabled():
        turn.click()
        drawn += page.evaluate(tops)
    assert drawn == len(folds) > 20
    page.fill("#cluster-filter", "1ubi")
    expect(page.locator("#clusters td:first-child")).to_have_text(
        [re.compile(rf"^{rows['1ubi_A']['family']} · ")]
    )
    expect(page.locator("#clusters small")).to_contain_text(" to no. ")
    assert page.evaluate(tops) == 1


@pytest.mark.parametrize("width", [1366, 1180, 390])
def test_the_heat_maps_labels_do_not_overprint(page, width):
    page.set_viewport_size({"width": width, "height": 650})
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    for axis in "xy":
        places = page.locator(f"#heat .{axis}tick text").evaluate_all(
            f"all => all.map((x) => x.getBoundingClientRect().{axis}).sort((a, b) => a - b)"
        )
        assert len(places) == (0 if (width, axis) == (390, "x") else 30)
        assert all(b - a > 10.5 for a, b in itertools.pairwise(places))
    page.wait_for_function("document.documentElement.scrollWidth <= innerWidth")


def test_back_returns_to_what_was_open_and_where(page):
    find(page, "1ubi_A")
    page.click("nav >> text=Families")
    page.locator("#clusters td > .link").first.click()
    expect(page.locator("#selected")).to_contain_text("selected")
    page.evaluate("history.back()")
    expect(page.locator("#current")).to_have_text("1ubi_A")
    expect(page.locator("#selected")).to_be_empty()
    expect(page.locator("#clusters")).to_be_in_viewport()
    page.evaluate("history.forward()")
    expect(page.locator("#selected")).to_contain_text("selected")


def test_years_have_a_middle_tick_and_taxon_ids_no_scale(page):
    page.select_option("#colour", "year")
    expect(page.locator("#legend .scale span")).to_have_text(["2011", "2024", "2018"])
    page.select_option("#colour", "taxon_id")
    expect(page.locator("#legend button")).to_have_count(len(ORGANISMS))
