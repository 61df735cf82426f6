import dataclasses
import re
import time
from pathlib import Path

import pytest

from benchmarks.measurements import enlarged
from retina_dask.basics.errors import UsageError
from retina_dask.decoding.sources import file_checksum
from retina_dask.methods.model_file import load_model
from retina_dask.store.columns import COLUMNS
from retina_dask.store.reader import Store
from retina_dask.verbs.measure import measure
from retina_dask.verbs.report import report
from retina_dask.views.wording import figure
from tests.browser import browser, page  # noqa: F401
from tests.views.archive import MARKUP, draw_archive, segmented, write_manifest

# ruff: noqa: F811


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    return draw_archive(tmp_path_factory.mktemp("archive"), 6)


@pytest.fixture(scope="module")
def store(manifest):
    return segmented(manifest, manifest.parent.parent / "cohort.zarr")


@pytest.fixture(scope="module")
def written(store):
    return report(store, store.with_name("report.html"), progress=False)


def html_of(store, folder, **options):
    return report(store, folder / "report.html", progress=False, **options).read_text("utf-8")


def test_the_page_opens_offline_and_markup_stays_text(page, written):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(written.as_uri())
    assert page.problems == []
    assert [url for url in requests if not url.startswith("data:")] == [written.as_uri()]
    assert page.locator("script").count() == 0
    text = page.inner_text("body")
    assert all(name in text for name in [*MARKUP, "<i>arm</i>"])
    widths = page.eval_on_selector_all("img", "all => all.map(one => one.naturalWidth)")
    assert len(widths) == 2 * 6 + 4
    assert min(widths) > 500
    for width in (1280, 400):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_counts_and_medians_are_the_tables(page, store, written):
    page.goto(written.as_uri())
    counts = [page.inner_text(f"#count-{kind}") for kind in ("total", "ok", "failed", "pending")]
    assert counts == ["8", "6", "2", "0"]
    assert page.locator(".cause-count").all_inner_texts() == ["1", "1"]
    assert "file not found" in page.inner_text("#failures")
    table = Store.open(store).table.read().to_pandas()
    for name in ("vessel_density", "tortuosity_density", "junction_count", "sharpness"):
        assert page.inner_text(f"#column-{name} .median strong") == figure(table[name].median())
    assert page.locator("#worst .id").first.inner_text() == "005"
    assert {column.name for column in COLUMNS} < set(
        page.locator("#dictionary th code").all_inner_texts()
    )
    assert load_model().digest in page.inner_text("#provenance")


def test_a_click_splits_every_distribution(page, store, written):
    page.goto(written.as_uri())
    groups = page.locator("#column-vessel_density .group:visible")
    assert groups.count() == 0
    page.get_by_label("site", exact=True).check()
    table = Store.open(store).table.read().to_pandas()
    medians = table.groupby("site")["vessel_density"].median()
    expected = [[site, figure(median), "3"] for site, median in medians.items()]
    assert [re.split(r"\n+", text) for text in groups.all_inner_texts()[1:]] == expected
    assert page.locator("section.split:visible tbody tr").last.inner_text().split()[:5] == [
        *("Leeds", "4", "3", "1", "0")
    ]


def test_no_folder_is_named(written, manifest):
    html = written.read_text("utf-8")
    assert "Jane Doe" not in html
    assert manifest.parent.parent.name not in html
    assert "gone.jpg" in html


def test_by_chooses_the_first_split_and_must_exist(page, store, tmp_path):
    page.goto(report(store, tmp_path / "by.html", by="quality_flags", progress=False).as_uri())
    assert page.inner_text("section.split:visible h2") == "Counts by quality_flags"
    with pytest.raises(UsageError, match="no column 'centre'; split by one of site"):
        report(store, tmp_path / "none.html", by="centre")
    with pytest.raises(UsageError, match=r"end its name in \.html"):
        report(store, tmp_path / "cohort.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["by.html"]


@pytest.mark.parametrize(
    ("trained_on", "expected"),
    [
        ([0], ["<h2>Accuracy", "Scored on 1 image ", "Left out: 1 image on which"]),
        ([0, 1], ["<h2>Fit to training images", "This is not a test"]),
    ],
)
def test_training_images_are_never_a_test(manifest, tmp_path, trained_on, expected):
    photographs = [manifest.with_name(f"{seed}.jpg") for seed in (0, 1)]
    seen = tuple(file_checksum(str(photographs[seed])) for seed in trained_on)
    model = dataclasses.replace(load_model(), trained_on=seen)
    store = segmented(photographs, tmp_path / "store", model=model)
    assert 'id="accuracy"' not in html_of(store, tmp_path)
    html = html_of(store, tmp_path, labels=manifest)
    assert all(text in html for text in expected)


def test_one_image_without_measures_or_probabilities(manifest, tmp_path):
    row = {"path": manifest.with_name("0.jpg"), "label": manifest.with_name("0-label.png")}
    one = write_manifest(tmp_path / "one.csv", [row])
    store = segmented(one, tmp_path / "store", measures=False, probabilities=False)
    html = html_of(store, tmp_path)
    for text in ("switched off", "no ROC curve", 'alt="Overlay of', 'alt="Error map of'):
        assert text in html
    assert "Jane Doe" not in html


def test_a_store_in_which_everything_failed(manifest, tmp_path):
    html = html_of(segmented(manifest.with_name("broken.jpg"), tmp_path / "store"), tmp_path)
    assert "No image could be processed" in html
    assert "<img" not in html


def test_masks_made_elsewhere(manifest, tmp_path):
    measure(manifest.with_name("0-label.png"), tmp_path / "store", workers=1, progress=False)
    html = html_of(tmp_path / "store", tmp_path)
    assert 'alt="Vessel mask of 0-label.png"' in html
    assert 'id="column-calibre_mean"' in html


def test_files_that_moved_changed_or_broke_are_said_to_have(tmp_path):
    manifest = draw_archive(tmp_path, 2)
    store = segmented(manifest, tmp_path / "store")
    manifest.with_name("1.jpg").replace(manifest.with_name("0.jpg"))
    for label in manifest.parent.glob("*-label.png"):
        label.unlink()
    html = html_of(store, tmp_path)
    for text in ("cannot be read where it was", "has changed since", "Nothing was scored"):
        assert text in html
    assert (html.count('alt="Vessel mask of'), html.count('alt="Overlay of')) == (2, 0)
    Path(Store.open(store).shard_url("mask", 0)).unlink()
    assert "stored map is damaged" in html_of(store, tmp_path)


def test_fifty_thousand_images_make_a_small_report_quickly(page, store, tmp_path):
    large = enlarged(store, 50_000, tmp_path / "large")
    started = time.process_time()
    path = report(large, tmp_path / "large.html", progress=False)
    assert time.process_time() - started < 60
    assert path.stat().st_size < 15e6
    page.goto(path.as_uri())
    assert page.inner_text("#count-total") == "50,000"
    failures = page.locator(".cause-count").all_inner_texts()
    assert f"{sum(int(n.replace(',', '')) for n in failures):,}" == page.inner_text("#count-failed")
    assert "random sample of 50" in page.inner_text("#accuracy")
    assert page.locator("#outlying .tile").count() == 4
