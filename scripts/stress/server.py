"""What the cases of servers share."""

import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from case import Failure

HOST = "127.0.0.1"
CLIENTS = 8
# Seconds that a server has to start, and for each reply.
PATIENCE = 60


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def wait_until(holds: Callable[[], bool], is_running: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        if not is_running():
            raise Failure(f"the server ended before {what}")
        if time.monotonic() > deadline:
            raise Failure(f"HANG: waited {PATIENCE} s for {what}")
        time.sleep(0.02)


def wait_for_log(log: Path, words: str, is_running: Callable[[], bool]) -> None:
    """Only the server's own word shows that the port is its own, and not another program's."""
    wait_until(lambda: log.exists() and words in log.read_text(), is_running, f"logging {words!r}")


def in_parallel(client: Callable[[int], None]) -> None:
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, range(CLIENTS)))


def expect(request: str, reply: object, expected: object) -> None:
    if reply != expected:
        raise Failure(f"{request:.80} got {reply!r:.200}, not {expected!r:.200}")
