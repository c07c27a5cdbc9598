"""The busy programs that `dripline attach` visits. All of their work is verified."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import redis
import server
from case import PROGRAMS, Host, Recipe
from process import tool

ATTACHES, KILLS = 100, 30
REDIS_CLIENTS, REDIS_TURNS = 2, 200


@contextmanager
def beats(folder: Path, is_running: Callable[[], bool]) -> Iterator[Callable[[], int]]:
    """For a host that adds a byte to a file whenever each of its workers has got further."""
    file = folder / "beats"
    server.wait_until(file.exists, is_running, "its first beat")
    yield lambda: file.stat().st_size


def save(connection: redis.Connection, is_running: Callable[[], bool]) -> None:
    connection.check(("BGSAVE", "+Background saving started\r\n"))
    idle = "rdb_bgsave_in_progress:0"
    server.wait_until(lambda: idle in connection.info(), is_running, "the end of BGSAVE")
    status = [field for field in connection.info() if "last_bgsave_status" in field]
    server.expect("INFO", status, ["rdb_last_bgsave_status:ok"])


@contextmanager
def requests(
    port: int, folder: Path, is_running: Callable[[], bool]
) -> Iterator[Callable[[], int]]:
    """Clients fill their keys and empty them again. One has the server fork and save in between."""
    turns, is_over = [0] * REDIS_CLIENTS, threading.Event()

    def client(number: int) -> None:
        connection = redis.Connection(port)
        with connection.stream:
            while not is_over.is_set():
                for turn in range(REDIS_TURNS):
                    connection.check(*redis.exchanges(number, turn))
                    turns[number] += 1
                if number == 0:
                    save(connection, is_running)
                connection.check((f"UNLINK list:{number} hash:{number} ranks:{number}", ":3\r\n"))

    def progress() -> int:
        for each in clients:
            if each.done():
                each.result()
        return min(turns)

    server.wait_for_log(folder / "log", "Ready to accept connections", is_running)
    with ThreadPoolExecutor(REDIS_CLIENTS) as pool:
        clients = [pool.submit(client, number) for number in range(REDIS_CLIENTS)]
        try:
            yield progress
        finally:
            is_over.set()
    progress()


def redis_server(_: Path) -> Host:
    port = server.free_port()
    options = ["--bind", server.HOST, "--port", str(port), "--save", "", "--logfile", "log"]
    # At that rate it soon notices that a child has saved.
    options += ["--pidfile", "pid", "--hz", "100"]
    return Host(["redis-server", *options], partial(requests, port))


def jvm(work: Path) -> Host:
    tool(work, "javac", "-d", work, PROGRAMS / "Busy.java")
    # With all of the heap resident from the start, and no late compiler, growth is dripline's.
    options = ["-Xms64m", "-Xmx64m", "-XX:+AlwaysPreTouch", "-XX:TieredStopAtLevel=1"]
    return Host(["java", *options, "-cp", work, "Busy"], beats, status=128 + signal.SIGTERM)


def python(work: Path) -> Host:
    flags = ["-O2", "-shared", "-fPIC", "-Wl,-z,relro,-z,now"]
    tool(work, "cc", *flags, PROGRAMS / "busy.c", "-o", "libbusy.so")
    return Host([sys.executable, "-B", PROGRAMS / "busy.py", work / "libbusy.so"], beats)


def killing(prepare: Callable[[Path], Host], work: Path) -> Host:
    return replace(prepare(work), kills_attach=True)


HOSTS: list[tuple[str, list[str], Callable[[Path], Host]]] = [
    ("redis-server", ["redis-server"], redis_server),
    ("a JVM", ["java", "javac"], jvm),
    ("Python", ["cc"], python),
]
# Not every machine allows `ptrace`, so none is among the short cases.
looped = partial(Recipe, is_short=False, is_looped=True)
RECIPES = [
    *(
        looped(f"attach to {name}", tools, prepare, loops=ATTACHES)
        for name, tools, prepare in HOSTS
    ),
    *(
        looped(f"killed attach, {name}", tools, partial(killing, prepare), loops=KILLS)
        for name, tools, prepare in HOSTS
    ),
]
