"""A page on Dask's dashboard for the whole archive. Dask's own bars see only the window."""

import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from distributed import Client, Scheduler, performance_report
from tornado import template, web

from retina_dask.basics.columns import Row
from retina_dask.basics.files import Location
from retina_dask.parallel.workers import say
from retina_dask.store.schema import OK, cause_of
from retina_dask.store.status import Status

PAGE = "archive"
_KEY = "retina-dask-progress"
# The rate is taken over this many updates, which come at most once a second.
_RATE_WINDOW = 60


class Progress:
    """The driver's count of a run, published to the scheduler. It holds no file name."""

    def __init__(self, client: Client, before: Status) -> None:
        self._client, self._total, self._ok = client, before.total, before.ok
        self._failures = Counter(before.failures)
        self._resumed_at = before.ok + before.failed
        self._marks: deque[tuple[float, int]] = deque(maxlen=_RATE_WINDOW)
        self.publish()

    def add(self, rows: Iterable[Row]) -> None:
        for row in rows:
            if row["status"] == OK:
                self._ok += 1
            else:
                self._failures[cause_of(str(row["reason"]))] += 1
        if time.monotonic() - self._marks[-1][0] >= 1:
            self.publish()

    def publish(self) -> None:
        now, failed = time.monotonic(), self._failures.total()
        done = self._ok + failed
        if self._marks and self._marks[0][1] == self._resumed_at:
            self._marks.popleft()  # The wait for the first worker is no part of the rate.
        self._marks.append((now, done))
        then, earlier = self._marks[0]
        rate = (done - earlier) / (now - then) if now > then else 0.0
        pending = self._total - done
        state = {
            "total": self._total,
            "ok": self._ok,
            "failed": failed,
            "pending": pending,
            "rate": rate,
            "left": str(timedelta(seconds=round(pending / rate))) if rate else None,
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
    with ExitStack() as stack:
        if report is not None:
            stack.enter_context(performance_report(str(report)))
        yield count
        count.publish()


class _Page(web.RequestHandler):
    def initialize(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def get(self) -> None:
        state: dict[str, Any] = self._scheduler.get_metadata([_KEY])
        page = template.Template(Path(__file__).with_name("dashboard.html").read_text("utf-8"))
        self.write(page.generate(workers=len(self._scheduler.workers), **state))


def _serve_page(dask_scheduler: Scheduler) -> None:
    from distributed.dashboard.scheduler import template_variables

    routes: Any = [(f"/{PAGE}", _Page, {"scheduler": dask_scheduler})]
    dask_scheduler.http_application.add_handlers(".*$", routes)
    menu = template_variables(dask_scheduler)["pages"]
    if PAGE not in menu:
        menu.insert(0, PAGE)
