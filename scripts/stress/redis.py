"""redis-server, which forks to save while clients whose replies are all checked keep it busy."""

import socket
from collections.abc import Callable
from functools import partial
from pathlib import Path

import server
from case import Case, Recipe

ROUNDS = 1000
# A request, and the bytes of its reply.
Exchange = tuple[str, str]


def bulk(word: str) -> str:
    return f"${len(word)}\r\n{word}\r\n"


class Connection:
    def __init__(self, port: int) -> None:
        with socket.create_connection((server.HOST, port), server.PATIENCE) as connected:
            self.stream = connected.makefile("rwb")

    def send(self, requests: list[str]) -> None:
        for words in map(str.split, requests):
            self.stream.write(f"*{len(words)}\r\n{''.join(map(bulk, words))}".encode())
        self.stream.flush()

    def reply(self) -> str:
        head = self.stream.readline().decode()
        size = int(head[1:]) if head.startswith("$") else -1
        return head + (self.stream.read(size + 2).decode() if size >= 0 else "")

    def check(self, *exchanges: Exchange) -> None:
        self.send([request for request, _ in exchanges])
        for request, expected in exchanges:
            server.expect(request, self.reply(), expected)

    def info(self) -> list[str]:
        self.send(["INFO persistence"])
        return self.reply().split()


def exchanges(client: int, turn: int) -> list[Exchange]:
    """Each client has keys of its own, so no reply depends on the order between clients."""
    key, value = f"text:{client}:{turn}", f"{client}-{turn}." * (turn % 200 + 1)
    return [
        (f"SET {key} {value}", "+OK\r\n"),
        (f"APPEND {key} {value}", f":{2 * len(value)}\r\n"),
        (f"GET {key}", bulk(2 * value)),
        (f"RPUSH list:{client} {value}", f":{turn + 1}\r\n"),
        (f"HSET hash:{client} {turn} {value}", ":1\r\n"),
        (f"ZADD ranks:{client} {turn} {key}", ":1\r\n"),
        (f"ZRANK ranks:{client} {key}", f":{turn}\r\n"),
        (f"EVAL return(ARGV[1]:upper()) 0 {key}", bulk(key.upper())),
        (f"DEL {key}", ":1\r\n") if turn % 2 else (f"EXISTS {key}", ":1\r\n"),
    ]


def client(port: int, number: int) -> None:
    connection = Connection(port)
    with connection.stream:
        for turn in range(ROUNDS):
            if number == 0 and turn == ROUNDS // 3:
                connection.check(("BGSAVE", "+Background saving started\r\n"))
            connection.check(*exchanges(number, turn))


def load(port: int, folder: Path, is_running: Callable[[], bool]) -> None:
    server.wait_for_log(folder / "log", "Ready to accept connections", is_running)
    server.in_parallel(partial(client, port))
    connection = Connection(port)
    with connection.stream:
        idle = "rdb_bgsave_in_progress:0"
        server.wait_until(lambda: idle in connection.info(), is_running, "the end of BGSAVE")
        status = [field for field in connection.info() if "last_bgsave_status" in field]
        server.expect("INFO", status, ["rdb_last_bgsave_status:ok"])
        connection.check(
            ("DBSIZE", f":{server.CLIENTS * (ROUNDS // 2 + 3)}\r\n"),
            # Loading the child's file verifies its checksum.
            ("DEBUG RELOAD NOSAVE", "+OK\r\n"),
            ("LLEN list:0", f":{ROUNDS // 3}\r\n"),
            # A background thread frees what the main one allocated.
            ("FLUSHALL ASYNC", "+OK\r\n"),
        )


def prepare(_: Path) -> Case:
    port = server.free_port()
    options = ["--bind", server.HOST, "--port", str(port), "--save", "", "--logfile", "log"]
    # The delay, in microseconds for each key, makes the child outlast many requests.
    options += ["--rdb-key-save-delay", "100", "--enable-debug-command", "local"]
    return Case(["redis-server", *options], {"redis-server": 2}, client=partial(load, port))


RECIPE = Recipe("redis-server", ["redis-server"], prepare)
