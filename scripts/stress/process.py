"""Runs a command within a time limit, and ends its processes if it hangs."""

import os
import shlex
import signal
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from case import Client, Failure

# Settings of the user's, or of the `make` that runs this, which must not reach a case.
HIDDEN = ("DRIPLINE_", "DEBUGINFOD_", "LD_PRELOAD", "CLICOLOR", "GIT_", "MAKE", "MFLAGS")
Process = subprocess.Popen[bytes]


@dataclass(frozen=True)
class Outcome:
    status: int
    stdout: str
    stderr: str


def text(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")


def family(leader: int) -> dict[int, str]:
    """Describes each process of the leader's session, and each descendant that has left it."""
    table = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            name, _, rest = text((entry / "stat").read_bytes()).rpartition(")")
            state, parent, _, session = rest.split()[:4]
            table[int(entry.name)] = (int(parent), int(session), f"{name}) {state}")
    found: dict[int, str] = {}
    while more := {
        pid: description
        for pid, (parent, session, description) in table.items()
        if pid not in found and (session == leader or parent in found)
    }:
        found |= more
    return found


def end(process: Process) -> list[str]:
    """Kills its family, and says who that was. dripline gets a moment to remove its rings."""
    members = family(process.pid)
    for pid in members.keys() - {process.pid}:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):
        process.wait(3)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    return list(members.values())


def serve(process: Process, client: Client, folder: Path) -> None:
    try:
        client(folder, lambda: process.poll() is None)
    finally:
        process.terminate()


def environment(variables: dict[str, str]) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(HIDDEN)}
    return inherited | {"LC_ALL": "C.UTF-8"} | variables


def run(
    command: Sequence[str | Path],
    folder: Path,
    variables: dict[str, str],
    limit: int,
    client: Client | None = None,
) -> Outcome:
    """Waits until the command, and every child that holds its output open, has ended."""
    with (
        subprocess.Popen(
            command,
            cwd=folder,
            env=environment(variables),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        ) as process,
        ThreadPoolExecutor(1) as pool,
    ):
        load = pool.submit(serve, process, client, folder) if client else None
        try:
            stdout, stderr = map(text, process.communicate(timeout=limit))
        except subprocess.TimeoutExpired:
            stuck = ", ".join(end(process)[:20])
            raise Failure(f"HANG: still there after {limit} s: {stuck}") from None
        except BaseException:
            end(process)
            raise
    if load and (error := load.exception()):
        ending = f"the server ended with status {process.returncode}"
        raise Failure(f"{error!r}; {ending}\n{stdout[-1000:]}{stderr[:1000]}")
    return Outcome(process.returncode, stdout, stderr)


def tool(folder: Path, *command: str | Path, **variables: str) -> str:
    """Runs a step that is not itself under test, such as a build, and returns its stdout."""
    outcome = run(command, folder, variables, limit=600)
    if outcome.status != 0:
        line = shlex.join(map(str, command))
        raise Failure(f"`{line}` ended with status {outcome.status}\n{outcome.stderr}")
    return outcome.stdout
