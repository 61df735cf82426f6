import ipaddress
import re
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest
from distributed import Client, LocalCluster, get_task_stream

import retina_dask as rd
from retina_dask.parallel.dashboard import watched
from retina_dask.parallel.dask_settings import quiet_dask
from retina_dask.parallel.workers import run_tasks
from tests.browser import browser, page  # noqa: F401
from tests.running import PLANTED, archive, done_so_far, started, wait_for


@pytest.fixture(scope="module")
def running(labelled, small_model, tmp_path_factory):
    """A default run, slowed so that it outlasts the tests, with the text that it has printed."""
    folder = tmp_path_factory.mktemp("running")
    photos, store, log = archive(labelled, folder / "in", 600), folder / "s", folder / "log"
    (photos / "a-patient.jpg").write_bytes(b"junk")
    call = ("segment", photos, "-o", store, "--model", small_model, "--batch-size", 2)
    with started(log, *call, **PLANTED, PLANTED_DELAY="0.5") as run:
        wait_for(lambda: done_so_far(store) > 8)
        yield run, log.read_text()


def test_a_default_run_listens_on_loopback_only(running):
    driver = psutil.Process(running[0].pid)
    listening = [
        connection.laddr.ip
        for process in (driver, *driver.children(recursive=True))
        for connection in process.net_connections("inet")
        if connection.status == psutil.CONN_LISTEN
    ]
    assert len(listening) >= 4
    assert all(ipaddress.ip_address(address).is_loopback for address in listening), listening


def test_the_page_shows_the_whole_archive_until_the_run_is_killed(running, page):  # noqa: F811
    page.goto(re.search(r"Dashboard: (\S+)", running[1])[1], wait_until="domcontentloaded")
    page.click("text=Archive")
    assert page.inner_text("#total") == "601"
    assert page.inner_text("#failed") == "1"
    assert float(page.inner_text("#rate")) > 0
    assert re.fullmatch(r"\d+:\d\d:\d\d", page.inner_text("#left"))
    assert page.locator("#failures tr").count() == 2
    assert "patient" not in page.content()
    earlier = int(page.inner_text("#done"))
    page.wait_for_function(f"Number(document.querySelector('#done')?.innerText) > {earlier}")
    running[0].kill()
    page.wait_for_function("document.title == 'Contact lost · retina-dask'")
    assert int(page.inner_text("#done")) > earlier
    assert page.inner_text("#state").startswith("Contact lost")
    assert not page.locator("a, #left").count() and not page.problems


def open_page(page, client, width):  # noqa: F811
    page.set_viewport_size({"width": width, "height": 700})
    with page.expect_response("**/archive/news"):
        page.goto(client.dashboard_link.replace("status", "archive"))


@pytest.mark.parametrize(
    ("ending", "width"), [("Finished", 1280), ("Finished", 400), ("Stopped", 400), ("Lost", 1280)]
)
def test_the_page_says_how_the_run_ended_once_it_has_gone(page, width, ending):  # noqa: F811
    cause = '<b>"a"&/..' + "long" * 30
    rows = [{"status": "ok"}] * 7 + [{"status": "failed", "reason": f"{cause}: a-patient.jpg"}]
    before = SimpleNamespace(total=1_000_008, ok=1_000_000, failed=0, failures={})
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with (
        quiet_dask(),
        LocalCluster(n_workers=0, **local) as cluster,
        Client(cluster, set_as_default=False) as client,
        suppress(KeyboardInterrupt),
        watched(client, before, None, False) as count,
    ):
        open_page(page, client, width)
        assert page.inner_text("#state") == "Running. Waiting for workers."
        count.add(rows)  # Within the first second, so only the ending tells of them.
        if ending == "Stopped":
            raise KeyboardInterrupt
        if ending == "Lost":
            count.publish()
            page.wait_for_selector("#failures")
            client.close()  # The scheduler outlives its driver.
            page.wait_for_selector("#state.lost")
    page.wait_for_function(f"document.title == '{ending} · retina-dask'")
    shown = [page.inner_text(f"#{name}") for name in ("done", "ok", "failed", "pending")]
    assert shown == ["1,000,008", "1,000,007", "1", "0"]
    assert page.inner_text("#state").startswith(ending)
    assert page.locator("#failures td").all_inner_texts() == [cause, "1"]
    assert not page.locator("a, #left").count() and not page.problems
    assert page.evaluate("document.documentElement.scrollWidth") == width


class Counted:
    """Counts how often it arrives in a process."""

    def __setstate__(self, state):
        sys.arrivals = getattr(sys, "arrivals", 0) + 1

    def __getstate__(self):
        return "state"

    def __call__(self, _):
        return sys.arrivals


def test_the_users_own_cluster_is_used_and_sees_no_file_name(labelled, small_model, tmp_path):
    photos, saved = archive(labelled, tmp_path / "in", 6), tmp_path / "dask.html"
    with rd.local_cluster(2) as client:
        with get_task_stream() as stream:
            options = {"model": small_model, "batch_size": 2, "performance_report": saved}
            assert rd.segment(photos, tmp_path / "s", **options).ok == 6
        assert [task["key"].partition("-")[0] for task in stream.data] == ["segment"] * 3
        assert "patient-0" not in saved.read_text()
        assert {count for _, count in run_tasks(Counted(), range(40), "count")} == {1}
        assert client.submit(abs, -1).result() == 1


def test_a_scheduler_is_reached_by_its_address(labelled, small_model, tmp_path):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:
        options = {"model": small_model, "batch_size": 1, "scheduler": cluster.scheduler_address}
        assert rd.segment(labelled, tmp_path / "s", **options).ok == 6
        assert cluster.scheduler.task_prefixes["segment"].state_counts["memory"] == 6


def test_a_script_needs_no_main_guard(labelled, small_model, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, retina_dask\nphotos, store, model = sys.argv[1:]\n"
        "print(retina_dask.segment(photos, store, model=model, workers=2, batch_size=2).ok)"
    )
    call = [sys.executable, script, labelled, tmp_path / "s", small_model]
    done = subprocess.run(call, capture_output=True, text=True, timeout=200)
    assert done.stdout == "6\n"
    assert "Dashboard" in done.stderr and "Traceback" not in done.stderr


def test_a_second_dashboard_finds_another_port_on_loopback(recwarn):
    with rd.local_cluster(1) as first, rd.local_cluster(1) as second:
        ports = {client.cluster.scheduler.http_server.port for client in (first, second)}
        bound = {c.laddr for c in psutil.Process().net_connections() if c.laddr.port in ports}
    assert bound == {("127.0.0.1", port) for port in ports} and len(ports) == 2
    assert not [warning for warning in recwarn if "Port" in str(warning.message)]
