"""The server: on loopback, for the holder of its link, and leaving nothing in a browser's cache."""

import asyncio
import hmac
import secrets
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import resources
from typing import Any, Self

import msgspec
from tornado import httpserver, netutil, web

from retina_dask.basics.errors import RetinaError, UsageError
from retina_dask.basics.files import Location
from retina_dask.parallel.guard import start_child, stop_children
from retina_dask.parallel.resources import worker_count
from retina_dask.store.maps import Maps
from retina_dask.store.reader import Store
from retina_dask.views.review import layers, sheet
from retina_dask.views.review.desk import Desk
from retina_dask.views.review.index import Decision, Query
from retina_dask.views.review.page import render_page

_LOOPBACK = "127.0.0.1"
# Any port will do with these, since a tunnel has its own. Another name means DNS rebinding.
_OWN_NAMES = (_LOOPBACK, "localhost", "[::1]")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_TYPES = {
    **{end: f"text/{end}; charset=utf-8" for end in ("html", "css", "csv")},
    "js": "text/javascript; charset=utf-8",
    "json": "application/json",
    "jpg": "image/jpeg",
    "png": "image/png",
}
# Each keeps a process to decode in.
_MOST_PAINTERS = 3


class _Choice(msgspec.Struct):
    id: str
    decision: Decision


class Review:
    """A review page that is being served, at `url`."""

    def __init__(self, store: Location | Store, port: int = 0) -> None:
        opened = Store.open(store, "segment", "measure")
        try:
            self._sockets = netutil.bind_sockets(port, _LOOPBACK) if 0 <= port < 2**16 else []
        except OSError as error:
            raise UsageError(f"cannot use port {port} ({error.strerror}); choose another") from None
        if not self._sockets:
            raise UsageError(f"there is no port {port}; give one from 1024 to 65535")
        try:
            start_child()
            self.desk = Desk(opened)
        except BaseException:
            self._sockets[0].close()
            raise
        self.port: int = self._sockets[0].getsockname()[1]
        self.token = secrets.token_hex(24)
        self.url = f"http://{_LOOPBACK}:{self.port}/?token={self.token}"
        # Pictures have their own threads, so that a decision never waits behind them.
        self.clerks = ThreadPoolExecutor(3, "review")
        self.painters = ThreadPoolExecutor(min(worker_count(None), _MOST_PAINTERS), "review")
        self._closing = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve()], daemon=True)
        self._thread.start()

    def wait(self) -> None:
        self._closing.wait()

    def close(self) -> None:
        """Stop serving. Decisions that are neither saved nor downloaded are printed."""
        self._closing.set()
        self._thread.join()
        for pool in (self.clerks, self.painters):
            pool.shutdown(cancel_futures=True)
        stop_children()
        if self.desk.unsaved and not self.desk.unsaved_are_downloaded:
            print("The store did not take these. Keep them for `correct --table`:", file=sys.stderr)
            print(self.desk.unsaved_table(), end="", flush=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<review on port {self.port}>"

    async def _serve(self) -> None:
        # The token is in every path, not in a cookie, which would go to every local port.
        routes: Any = [
            (r"/", _Page),
            (r"/\w+/assets/(\w+)\.(js|css)", _Asset),
            (r"/\w+/(standing|tiles)", _Table),
            (r"/\w+/decisions\.csv", _Unsaved),
            (r"/\w+/rows/(\d{1,12})", _Row),
            (r"/\w+/rows/(\d{1,12})/trunks", _Trunks),
            (r"/\w+/rows/(\d{1,12})/(photograph|small|drawn)\.jpg", _Photograph),
            (r"/\w+/rows/(\d{1,12})/(field|vessels|kinds)\.png", _Layer),
        ]
        application = web.Application(
            routes, review=self, default_handler_class=_Handler, log_function=lambda _: None
        )
        server = httpserver.HTTPServer(application, max_body_size=2**16)
        server.add_sockets(self._sockets)
        while not self._closing.is_set():
            await asyncio.sleep(0.1)
        server.stop()
        await server.close_all_connections()


class _Handler(web.RequestHandler):
    _abandoned = False

    def set_default_headers(self) -> None:
        self.clear_header("Server")
        for name, value in _HEADERS.items():
            self.set_header(name, value)

    def compute_etag(self) -> None:
        return None

    def prepare(self) -> None:
        self.review: Review = self.settings["review"]
        self.desk, request = self.review.desk, self.request
        in_link = request.query_arguments.get("token", [b""])[0]
        token = request.path[1:].partition("/")[0].encode() or in_link
        own = f"http://{request.host}"
        if request.host_name not in _OWN_NAMES or request.headers.get("Origin", own) != own:
            self.refuse(403, "This page is served to localhost alone.")
        elif not hmac.compare_digest(token, self.review.token.encode()):
            self.refuse(403, "Open the whole link that `retina-dask review` printed.")

    def get(self, *_: str) -> Any:
        self.refuse(404, "There is no such page.")

    def on_connection_close(self) -> None:
        self._abandoned = True

    def refuse(self, status: int, message: str) -> None:
        self.set_status(status)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(message)

    async def answer(self, kind: str, work: Callable[[], Any]) -> None:
        """Send what `work` returns. A picture that nobody waits for any more is not made."""
        is_picture = kind in ("jpg", "png")
        pool = self.review.painters if is_picture else self.review.clerks
        try:
            found = await asyncio.wrap_future(
                pool.submit(lambda: b"" if is_picture and self._abandoned else work())
            )
        except msgspec.DecodeError as error:
            return self.refuse(400, str(error))
        except (RetinaError, OSError) as error:
            return self.refuse(409, str(error))
        self.set_header("Content-Type", _TYPES[kind])
        self.finish(msgspec.json.encode(found) if kind == "json" else found)
        return None

    def maps(self, number: str) -> Maps:
        return Maps(*self.desk.record(int(number)))


class _Page(_Handler):
    async def get(self, *_: str) -> None:
        await self.answer("html", partial(render_page, self.desk, self.review.token))


class _Asset(_Handler):
    async def get(self, *parts: str) -> None:
        asset = resources.files(__package__) / "assets" / ".".join(parts)
        await self.answer(parts[1], asset.read_bytes)


class _Table(_Handler):
    async def get(self, *parts: str) -> None:
        await self.answer("json", self._tiles if parts[0] == "tiles" else self._standing)

    def _tiles(self) -> Any:
        given = {name: self.get_query_argument(name) for name in self.request.query_arguments}
        start = msgspec.convert(given.pop("start", 0), int, strict=False)
        return self.desk.page(msgspec.convert(given, Query, strict=False), start)

    def _standing(self) -> Any:
        return self.desk.standing() | {"changed": self.desk.has_changed()}


class _Unsaved(_Handler):
    async def get(self, *_: str) -> None:
        self.set_header("Content-Disposition", 'attachment; filename="decisions.csv"')
        await self.answer("csv", self.desk.unsaved_table)


class _Row(_Handler):
    async def get(self, *parts: str) -> None:
        await self.answer("json", partial(self.desk.detail, int(parts[0])))

    async def put(self, number: str) -> None:
        def decide() -> Any:
            choice = msgspec.json.decode(self.request.body, type=_Choice)
            return self.desk.decide(int(number), choice.id, choice.decision)

        await self.answer("json", decide)


class _Trunks(_Handler):
    async def get(self, *parts: str) -> None:
        row = partial(self.desk.record, int(parts[0]), whole=True)
        await self.answer("json", lambda: sheet.trunks(*row()))


class _Photograph(_Handler):
    async def get(self, *parts: str) -> None:
        number, name = parts
        small = partial(layers.thumbnail, drawn=name == "drawn")
        draw = layers.photograph if name == "photograph" else small
        await self.answer("jpg", lambda: draw(self.maps(number)))


class _Layer(_Handler):
    async def get(self, *parts: str) -> None:
        await self.answer("png", lambda: layers.layer(self.maps(parts[0]), parts[1]))
