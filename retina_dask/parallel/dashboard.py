"""A page on Dask's dashboard for the whole archive. Dask's own bars see only the window."""

import asyncio
import json
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from distributed import Client, Scheduler, performance_report
from tornado import iostream, template, web

from retina_dask.basics.columns import Row
from retina_dask.basics.files import Location
from retina_dask.parallel.workers import say
from retina_dask.store.columns import FAILED, OK, cause_of
from retina_dask.store.status import Status

PAGE = "archive"
_KEY = "retina-dask-progress"
# The rate is taken over this many updates, which come at most once a second.
_RATE_WINDOW = 60
# Seconds between looks at the counts, and for which an ended run waits on a page that is open.
_LOOK_EVERY, _FAREWELL = 0.2, 2.0

_templates = template.Loader(str(Path(__file__).parent))
_open_pages: set["_News"] = set()


class Progress:
    """The driver's count of a run, published to the scheduler. It holds no file name."""

    def __init__(self, client: Client, before: Status) -> None:
        self._client, self._total, self._ok = client, before.total, before.ok
        self._failures = Counter(before.failures)
        self._resumed_at = before.ok + before.failed
        self._started, self._put_off = time.monotonic(), 0
        self._marks: deque[tuple[float, int]] = deque(maxlen=_RATE_WINDOW)
        self.publish()

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            if row["status"] == OK:
                self._ok += 1
            elif row["status"] == FAILED:
                self._failures[cause_of(str(row["reason"]))] += 1
            else:
                self._put_off += 1
        if time.monotonic() - self._marks[-1][0] >= 1:
            self.publish()

    def publish(self, phase: str = "running") -> None:
        now, failed = time.monotonic(), self._failures.total()
        done = self._ok + failed + self._put_off
        if self._marks and self._marks[0][1] == self._resumed_at:
            self._marks.popleft()  # The wait for the first worker is no part of the rate.
        self._marks.append((now, done))
        then, earlier = self._marks[0]
        rate = (done - earlier) / (now - then) if now > then else 0.0
        state = {
            "phase": phase,
            "driver": self._client.id,
            "total": self._total,
            "ok": self._ok,
            "failed": failed,
            "pending": self._total - self._ok - failed,
            "rate": rate,
            "left": _clock((self._total - done) / rate) if rate else None,
            "taken": _clock(now - self._started),
            "failures": self._failures.most_common(),
        }
        self._client.set_metadata([_KEY], state)


@contextmanager
def watched(
    client: Client, before: Status, report: Location | None, progress: bool
) -> Iterator[Progress]:
    """Serve the page while a run lasts, and save Dask's performance report if one is asked for."""
    count = Progress(client, before)
    with suppress(Exception):  # Someone else's scheduler may lack this package, or a dashboard.
        client.run_on_scheduler(_serve_page)
        say(f"Archive progress: {client.dashboard_link.removesuffix('status')}{PAGE}", progress)
    phase = "stopped"
    try:
        with nullcontext() if report is None else performance_report(str(report)):
            yield count
            phase = "finished"
    finally:
        with suppress(Exception):  # The scheduler may be gone, which the page then says.
            count.publish(phase)
            client.run_on_scheduler(_see_pages_off)


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


class _Page(web.RequestHandler):
    def initialize(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    async def get(self) -> None:
        self.write(_templates.load("dashboard.html").generate(counts=self.counts()[0]))

    def counts(self) -> tuple[str, bool]:
        """The part of the page that changes, and whether the run has ended."""
        state: dict[str, Any] = dict(self._scheduler.get_metadata([_KEY]))
        if state["phase"] == "running" and state["driver"] not in self._scheduler.clients:
            state["phase"] = "lost"
        part = _templates.load("dashboard_counts.html")
        html = part.generate(workers=len(self._scheduler.workers), **state)
        return html.decode(), state["phase"] != "running"


class _News(_Page):
    """Server-sent events. A hidden tab's timers are slowed, so polling would miss the end."""

    async def get(self) -> None:
        self.set_header("Content-Type", "text/event-stream")
        _open_pages.add(self)
        shown, ended = None, False
        with suppress(iostream.StreamClosedError):
            while not ended and self in _open_pages:
                html, ended = self.counts()
                if html != shown:
                    self.write(f"data: {json.dumps(shown := html)}\n\n")
                    await self.flush()
                await asyncio.sleep(_LOOK_EVERY)
        _open_pages.discard(self)

    def on_connection_close(self) -> None:
        _open_pages.discard(self)


async def _see_pages_off() -> None:
    deadline = time.monotonic() + _FAREWELL
    while _open_pages and time.monotonic() < deadline:
        await asyncio.sleep(_LOOK_EVERY / 4)


def _serve_page(dask_scheduler: Scheduler) -> None:
    from distributed.dashboard.scheduler import template_variables

    given = {"scheduler": dask_scheduler}
    routes: Any = [(f"/{PAGE}", _Page, given), (f"/{PAGE}/news", _News, given)]
    dask_scheduler.http_application.add_handlers(".*$", routes)
    menu = template_variables(dask_scheduler)["pages"]
    if PAGE not in menu:
        menu.insert(0, PAGE)
