import dataclasses
import re
import shutil
from pathlib import Path

import pytest
from PIL import Image, ImageDraw

import retina_dask as rd
from retina_dask.decoding.sources import file_checksum
from retina_dask.store.reader import Store
from retina_dask.views.wording import figure
from tests.browser import browser, cut_off, page  # noqa: F401
from tests.views.archive import MARKUP, SITES, draw_archive, segmented, write_manifest

# ruff: noqa: F811


def written(store, folder, **options):
    return rd.report(store, folder / "report.html", workers=1, progress=False, **options)


def html_of(store, folder, **options):
    return written(store, folder, **options).read_text("utf-8")


def cells(page, rows):
    found = page.locator(rows).evaluate_all(
        "all => all.map(r => [...r.cells].map(c => c.innerText))"
    )
    return {name.split("\n")[0]: [cell.strip() for cell in rest] for name, *rest in found}


def assert_all_is_visible(page):
    for width, media in ((1280, "screen"), (400, "screen"), (688, "print")):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 900})
        assert cut_off(page) == [], (width, media)
    assert page.problems == []


def test_a_cohort_is_counted_and_compared_as_its_table_says(page, cohort, tmp_path):
    page.goto(written(cohort, tmp_path).as_uri())
    table = rd.open_table(cohort)
    ok = table[table.status == "ok"]
    usable = ok[(ok.quality_grade != "reject") & ok.duplicate_of.isna()]
    assert len(usable) < len(ok) < len(table)
    counts = {"found": table, "ok": ok, "usable": usable, "people": usable.person.unique()}
    for name, rows in counts.items():
        assert page.inner_text(f"#count-{name}") == f"{len(rows):,}"
    eyes = usable.groupby(["site", "person", "visit", "laterality"])[["crae_um", "crve_um", "avr"]]
    people = eyes.mean().groupby(["site", "person"]).mean()
    assert page.inner_text("#column-avr strong") == figure(people.avr.median())
    shown = cells(page, "#split-1 .compared >> nth=0 >> tbody tr")
    medians = people.groupby("site").median().map(figure)
    assert list(shown) == ["Everybody", SITES[-1], *SITES[:-1]]
    assert all(shown[site] == medians.loc[site].tolist() for site in SITES)
    assert float(cells(page, "#repeatability tbody tr")["CRVE µm"][0]) == pytest.approx(
        0.9, abs=0.03
    )

    page.get_by_label("age", exact=True).check()
    bands = list(cells(page, ".counts:visible tbody tr"))
    assert (len(bands), bands[0][:5], bands[-1][-8:]) == (4, "Under", "and over")
    page.get_by_label("site", exact=True).check()
    page.get_by_label("Show all").check()
    assert_all_is_visible(page)
    assert page.locator(".split:visible").count() == 4  # In print.


def test_small_groups_and_extremes_stay_out(cohort, tmp_path):
    html = html_of(cohort, tmp_path, by=["person", "id", "path", "avr"])
    assert html.count("No group has 5 people") == 3
    for secret in ("Tiny clinic", "7.7", "1000002", "archive/"):
        assert secret not in re.sub(r'(style|x|y|width|height)="[^"]*"', "", html)
    assert min(int(n.replace(",", "")) for n in re.findall(r"([\d,]+) people[:;]", html)) >= 5


def test_by_default_nothing_is_of_one_person(store, manifest, tmp_path):
    html = html_of(store, tmp_path)
    assert "file not found" in html
    assert "<img" not in html
    secrets = ("Jane Doe", "gone.jpg", "cohort.zarr", "&#34;a&#34;", ">005", "P2x", "1950", "Roe")
    for secret in (*secrets, "Leeds", manifest.parent.parent.name):
        assert secret not in html


def test_examples_are_named_and_accuracy_is_explained(page, store, tmp_path):
    requests, path = [], written(store, tmp_path, examples=True)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert set(MARKUP[:2]) & set(page.locator(".id").all_inner_texts())
    assert min(page.eval_on_selector_all("img", "all => all.map(one => one.naturalWidth)")) > 500
    assert "two people agree" in page.inner_text("#verdict")
    assert page.locator("#accuracy tbody .meaning").count() == 5
    scores = rd.evaluate(store, store.parent / "Jane Doe's study/cohort.csv", progress=False)
    assert cells(page, "#accuracy tbody tr")["Overlap (Dice)"][0] == figure(scores.dice)
    assert_all_is_visible(page)


def test_examples_tell_namesakes_apart_and_never_show_paper(manifest, tmp_path):
    for n, person in enumerate(("p1", "p2", "p3")):
        (tmp_path / person).mkdir()
        shutil.copy(manifest.with_name(f"{n}.jpg"), tmp_path / person / "left.jpg")
    form = Image.new("RGB", (600, 800), (235, 200, 170))
    ImageDraw.Draw(form).multiline_text(
        (40, 40), "I consent to take part\n" * 20, "black", font_size=32
    )
    form.save(tmp_path / "p3/left.jpg")
    rows = [{"path": path} for path in sorted(tmp_path.glob("p*/left.jpg"))]
    store = segmented(write_manifest(tmp_path / "m.csv", rows), tmp_path / "store")
    Store.open(store).table.decide({2: "accept"})
    html = html_of(store, tmp_path, examples=True)
    assert sorted(re.findall(r'class="id">(.*?)<', html)) == ["p1/left.jpg", "p2/left.jpg"]
    assert "too few to describe" in html


def test_only_an_untouched_report_is_replaced(store, tmp_path):
    path = written(store, tmp_path)
    written(store, tmp_path)
    path.write_text(path.read_text("utf-8") + "my remarks", "utf-8")
    with pytest.raises(rd.UsageError, match="--overwrite"):
        written(store, tmp_path)
    assert "my remarks" not in html_of(store, tmp_path, overwrite=True)
    with pytest.raises(rd.UsageError, match="no column 'centre'; split by one of site"):
        written(store, tmp_path, by="centre")
    with pytest.raises(rd.UsageError, match=r"end its name in \.html"):
        rd.report(store, tmp_path / "cohort.csv")


@pytest.mark.parametrize(
    ("trained_on", "expected"),
    [
        ([0], ["<h2>Accuracy", "in 1 image.", "Left out: 1 image on which"]),
        ([0, 1], ["<h2>Fit to training images", "This is not a test"]),
    ],
)
def test_training_images_are_never_a_test(manifest, small_model, tmp_path, trained_on, expected):
    photographs = [manifest.with_name(f"{seed}.jpg") for seed in (0, 1)]
    seen = tuple(file_checksum(str(photographs[seed])) for seed in trained_on)
    model = dataclasses.replace(rd.load_model(small_model), trained_on=seen)
    store = segmented(photographs, tmp_path / "store", model=model, measures=False)
    assert 'id="accuracy"' not in html_of(store, tmp_path)
    assert "labels are of under 5 people" in html_of(store, tmp_path, labels=manifest)
    html = html_of(store, tmp_path, labels=manifest, examples=True)
    assert all(text in html for text in [*expected, "switched off"])


def test_a_store_in_which_everything_failed(manifest, tmp_path):
    store = segmented(manifest.with_name("broken.jpg"), tmp_path / "store")
    assert "No photograph could be processed" in html_of(store, tmp_path, examples=True)


def test_files_that_moved_changed_or_broke_are_said_to_have(tmp_path):
    manifest = draw_archive(tmp_path, 3)
    store = segmented(manifest, tmp_path / "store")
    manifest.with_name("1.jpg").replace(manifest.with_name("0.jpg"))
    manifest.with_name("2.jpg").unlink()
    for label in manifest.parent.glob("*-label.png"):
        label.unlink()
    html = html_of(store, tmp_path, examples=True)
    assert all(
        text in html for text in ("has moved or changed", "Nothing was scored", "Vessels of")
    )
    assert "Overlay of" not in html
    for shard in Path(store, "mask").glob("c*"):
        shard.unlink()
    assert "stored map is damaged" in html_of(store, tmp_path, examples=True)
