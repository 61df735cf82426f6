import errno
import http.client
import io
import json
import shutil
import signal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

import retina_dask as rd
from retina_dask.store import decisions
from retina_dask.store.reader import Store
from retina_dask.store.writer import open_writer
from tests.browser import browser, cut_off, page  # noqa: F401
from tests.running import column, started, wait_for
from tests.views.archive import MARKUP, SITES, segmented

# ruff: noqa: F811

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=40_000)
FROZEN = Path(__file__).parents[1] / "store/format-1"


@pytest.fixture
def copy(store, tmp_path):
    return shutil.copytree(store, tmp_path / "store")


def request(port, path, method="GET", body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    connection.request(method, path, body and json.dumps(body), headers)
    with connection.getresponse() as reply:
        found = reply.status, reply.read(), reply.headers
    connection.close()
    return found


def get(served, path):
    status, data, _ = request(served.port, f"/{served.token}/{path}")
    assert status == 200, data
    return (
        np.array(Image.open(io.BytesIO(data)))
        if path[-4:] in (".jpg", ".png")
        else json.loads(data)
    )


def decided(store):
    return {id_: one for id_, one in column(store, "reviewed").items() if one}


def test_the_command_serves_only_the_holder_of_its_link(copy, tmp_path):
    log = tmp_path / "log"
    with started(log, "review", copy) as process:
        link = wait_for(lambda: "Ctrl-C" in log.read_text() and log.read_text().split()[1])
        port, token = int(link.split(":")[2].split("/")[0]), link.rpartition("=")[2]
        assert link == f"http://127.0.0.1:{port}/?token={token}"
        row, choice = f"/{token}/rows/0", {"id": MARKUP[0], "decision": "reject"}
        for path in ("/", "/?token=", "/?token=%ff", "/x/rows/0", "/x/assets/main.js", "/x/tiles"):
            assert request(port, path)[0] == 403
        assert request(port, "/x/rows/0", "PUT", choice)[0] == 403
        assert request(port, row, Host="localhost.example")[0] == 403
        assert request(port, row, "PUT", choice, Origin="http://localhost:1")[0] == 403
        assert request(port, row, "PUT", choice | {"decision": "maybe"})[0] == 400
        assert request(port, row, "PUT", choice | {"id": "someone else"})[0] == 409
        assert decided(copy) == {}

        tunnel = {"Host": "localhost:9999", "Origin": "http://localhost:9999"}
        assert request(port, row, "PUT", choice, **tunnel)[0] == 200
        assert decided(copy) == {MARKUP[0]: "reject"}
        for path in (f"/?token={token}", row, f"{row}/small.jpg"):
            status, _, headers = request(port, path, **tunnel)
            assert (status, headers["Cache-Control"]) == (200, "no-store")
            assert "default-src 'none'" in headers["Content-Security-Policy"]
        with pytest.raises(rd.UsageError, match=f"cannot use port {port}"):
            rd.review(copy, port=port)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
    assert len(log.read_text().splitlines()) == 2


@pytest.mark.parametrize("width", [1280, 400])
def test_one_photograph_is_looked_at_and_judged(page, copy, tmp_path, width):
    page.set_viewport_size({"width": width, "height": 800})
    with rd.review(copy, wait=False) as served:
        page.goto(served.url)
        expect(page.locator("#grid .id")).to_have_text(list(column(copy, "id")))
        assert cut_off(page) == []
        page.locator("#grid .tile").first.click()
        expect(page.locator("#title")).to_have_text(MARKUP[0])
        expect(page.locator("#others .id")).to_have_text([MARKUP[1]])
        photograph = page.get_by_alt_text("The photograph")
        expect(photograph).to_have_js_property("naturalWidth", column(copy, "width")[MARKUP[0]])
        fitted = photograph.bounding_box()["width"]
        for key in "145+":
            page.keyboard.press(key)
        expect(page.locator(".layer:visible")).to_have_count(5)
        expect(page.locator("polyline.casing").first).to_be_attached()
        assert photograph.bounding_box()["width"] == pytest.approx(1.5 * fitted, abs=1)
        assert cut_off(page) == []

        for key in ("r", "Control+a", "a", "r", "u"):
            page.keyboard.press(key)
        expect(page.locator("#said")).to_have_text("Undid the decision on 002")
        expect(page.locator("#title")).to_have_text("002")
        assert decided(copy) == {MARKUP[0]: "reject", MARKUP[1]: "accept"}
        page.keyboard.press("Escape")
        expect(page.locator("#grid .tile").nth(2)).to_be_focused()
        expect(page.locator("#grid .badges").first).to_contain_text("Rejected")
        page.locator("#grid .tile").last.click()
        expect(page.locator("#reject")).to_be_disabled()
        expect(page.locator("#lack")).to_be_visible()
    assert page.problems == []
    rd.export(copy, table=tmp_path / "table.parquet", progress=False)
    assert pa.parquet.read_table(tmp_path / "table.parquet")["quality_grade"][0].as_py() == "reject"


def test_the_grid_finds_what_the_table_holds(page, cohort, tmp_path):
    cohort = shutil.copytree(cohort.removeprefix("file://"), tmp_path / "store")
    table = rd.open_table(cohort)
    ids = page.locator("#grid .id")
    page.route("**/*.jpg", lambda route: route.abort())  # These rows have no pictures.

    def shows(rows):
        expect(ids).to_have_text(rows.id[:48].tolist())

    with rd.review(cohort, wait=False) as served:
        page.goto(served.url)
        shows(table)
        page.select_option("[name=site]", label=f"{SITES[-2]} (156)")
        page.select_option("[name=flag]", "blurred")
        shows(table[(table.site == SITES[-2]) & (table.quality_flags == "blurred")])
        for name in ("site", "flag"):
            page.select_option(f"[name={name}]", "")
        page.fill("[name=find]", " 1000002 ")
        shows(table[table.person == "1000002"])
        page.check("[name=outliers]")
        shows(table[9:10])
        assert "1000002" not in page.url
        page.goto("about:blank")

        page.set_viewport_size({"width": 400, "height": 800})
        page.goto(f"{served.url}#grade=reject&sort=branching_angle&descending=true")
        rejected = table[table.quality_grade == "reject"].sort_values("branching_angle")[::-1]
        found = len(rejected)
        rejected = rejected.drop_duplicates("branching_angle", keep=False)
        expect(ids.first).to_have_text(rejected.id.iloc[0])
        assert cut_off(page) == []
        page.keyboard.press("r")  # With no card in hand, a key only picks one up.
        expect(page.locator("#grid .tile").first).to_be_focused()
        # Accepting takes a row out of the filter, which must not shift the next page.
        for key in "an":
            page.keyboard.press(key)
        expect(page.locator("#found")).to_have_text(f"49 to 96 of {found} photographs")
        assert decided(cohort) == {rejected.id.iloc[0]: "accept"}
    assert page.problems == []


def test_a_read_only_store_offers_its_decisions_as_a_table(page, copy, monkeypatch, capsys):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(decisions, "write_both", refuse)
    with rd.review(copy, wait=False) as served:
        page.goto(served.url)
        page.locator("#grid .tile").first.focus()
        page.keyboard.press("r")
        expect(page.locator("#said")).to_contain_text("Not saved")
        page.reload()
        expect(page.locator("#grid .badges").first).to_contain_text("Rejected")
        with page.expect_download() as download:
            page.get_by_text("Download them").click()
        download.value.save_as(copy.with_name("decisions.csv"))
        served.desk.decide(2, "002", "accept")
    monkeypatch.undo()
    rd.correct(copy, table=copy.with_name("decisions.csv"))
    assert decided(copy) == {MARKUP[0]: "reject"}
    assert '"002","accept"' in capsys.readouterr().out


def test_it_decides_while_a_run_holds_the_store_and_then_catches_up(copy, manifest):
    with rd.review(copy, wait=False) as served:
        with open_writer(Store.open(copy).url) as writer:
            served.desk.catch_up()
            served.desk.decide(2, "002", "reject")
            assert not get(served, "standing")["changed"]
            writer.set_cells(pa.table({"row_number": [2], "site": ["Oslo"]}))
        assert get(served, "standing")["changed"]
        assert b"Oslo" in request(served.port, f"/?token={served.token}")[1]
        assert get(served, "rows/2")["decision"] == "reject"


def test_layers_are_the_exported_pictures_with_photographs_gone(manifest, tmp_path):
    photograph = shutil.copy(manifest.with_name("2.jpg"), tmp_path / "a.jpg")
    store = segmented(photograph, tmp_path / "store")
    rd.export(store, masks=tmp_path / "masks", workers=1, progress=False)
    (mask,) = tmp_path.glob("masks/*.png")
    rd.measure(mask, tmp_path / "measured", workers=1, progress=False)
    shutil.copy(manifest.with_name("3.jpg"), photograph)
    for one, why in ((store, b"has changed"), (tmp_path / "measured", b"no photographs")):
        with rd.review(one, wait=False) as served:
            assert why in request(served.port, f"/{served.token}/rows/0/photograph.jpg")[1]
            assert get(served, "rows/0/small.jpg").shape == (320, 320, 3)
            shown, exported = get(served, "rows/0/kinds.png") > 0, np.array(Image.open(mask)) > 0
            assert (shown != exported).sum() <= 0.1 * exported.sum() * (one != store)


def test_a_store_of_format_1_is_reviewed(tmp_path):
    store = shutil.copytree(FROZEN / "segment", tmp_path / "store")
    with rd.review(store, wait=False) as served:
        (tile, *_) = get(served, "tiles?grade=ungraded")["tiles"]
        assert get(served, f"rows/{tile['row']}")["measures"][0]["title"] == "Vessel density"
        assert get(served, f"rows/{tile['row']}/vessels.png").any()
        served.desk.decide(tile["row"], tile["id"], "reject")
    assert column(store, "quality_grade")[tile["id"]] == "reject"
