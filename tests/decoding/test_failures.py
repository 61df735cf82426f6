import errno
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from retina_dask.basics.errors import ImageError, Unavailable
from retina_dask.decoding import sources
from retina_dask.decoding.photographs import decode_photograph, read_bytes
from retina_dask.imaging.simulate import draw_fundus
from tests.decoding.forms import saved

PNG = saved(draw_fundus(0, 64)[0], "PNG")


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(sources, "RETRY_PAUSES", (0, 0))


@pytest.fixture
def server():
    """Answers with the statuses in `answers`, then with the photograph. None drops the line."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if status := served.answers.pop() if served.answers else 200:
                self.send_response(status)
                self.send_header("Content-Length", str(len(PNG)))
                self.end_headers()
                self.wfile.write(PNG * (self.command == "GET"))

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        threading.Thread(target=served.serve_forever, args=(0.01,)).start()
        served.url = f"http://127.0.0.1:{served.server_port}/eye.png"
        yield served
        served.shutdown()


@pytest.mark.parametrize(
    "status, error", [(503, Unavailable), (None, Unavailable), (404, ImageError)]
)
def test_only_a_missing_file_is_blamed(server, status, error):
    server.answers = [status] * 99
    with pytest.raises(error):
        sources.patiently(read_bytes, server.url)


def test_a_busy_server_is_asked_again(server):
    server.answers = [503] * 3
    assert sources.patiently(read_bytes, server.url) == PNG


@pytest.mark.parametrize("trouble", [OSError(errno.EIO, "I/O"), MemoryError(), ImportError("s3fs")])
def test_local_trouble_is_not_blamed_on_the_file(trouble):
    def read(url):
        raise trouble

    with pytest.raises(Unavailable):
        sources.patiently(read, "/eye.png")


def test_a_missing_decoder_is_not_damage(monkeypatch):
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    with pytest.raises(Unavailable, match="imagecodecs"):
        decode_photograph(PNG)
