"""nginx with a master and two workers, which serve, compress and proxy for checked clients."""

import gzip
from collections.abc import Callable
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import server
from case import PROGRAMS, Case, Recipe

ROUNDS = 150
PAGE = "".join(f"line {number}\n" for number in range(5000)).encode()


def client(port: int, number: int) -> None:
    connection = HTTPConnection(server.HOST, port, timeout=server.PATIENCE)

    def check(
        path: str, headers: dict[str, str], status: int, body: bytes, upload: bytes | None = None
    ) -> None:
        connection.request("POST" if upload else "GET", path, upload, headers)
        response = connection.getresponse()
        received = response.read()
        if headers.get("Accept-Encoding") == "gzip":
            received = gzip.decompress(received)
        server.expect(path, (response.status, received), (status, body))

    with closing(connection):
        for turn in range(ROUNDS):
            word = f"{number}-{turn}"
            check("/page.txt", {}, 200, PAGE)
            check(
                "/page.txt", {"Range": f"bytes={turn}-{2 * turn}"}, 206, PAGE[turn : 2 * turn + 1]
            )
            check("/proxy/page.txt", {"Accept-Encoding": "gzip"}, 200, PAGE)
            check(f"/proxy/echo/{word}", {}, 200, word.encode(), upload=PAGE[: turn + 1])
            # A new connection may go to the other worker.
            check("/absent", {"Connection": "close"}, 404, b"absent")


def load(port: int, folder: Path, is_running: Callable[[], bool]) -> None:
    server.wait_for_log(folder / "log", "start worker processes", is_running)
    server.in_parallel(partial(client, port))


def prepare(work: Path) -> Case:
    port = server.free_port()
    page, settings = work / "page.txt", work / "nginx.conf"
    page.write_bytes(PAGE)
    page.chmod(0o644)
    template = (PROGRAMS / "nginx.conf").read_text()
    address = f"{server.HOST}:{port}"
    settings.write_text(template.replace("@ADDRESS@", address).replace("@ROOT@", str(work)))
    command: list[str | Path] = ["nginx", "-p", ".", "-e", "stderr", "-c", settings]
    return Case(command, {"nginx": 3}, client=partial(load, port))


RECIPE = Recipe("nginx", ["nginx"], prepare)
