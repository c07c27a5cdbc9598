"""What a case is: a command, and what must hold of its runs."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PROGRAMS = Path(__file__).resolve().parent / "programs"
REPOSITORY = Path(__file__).resolve().parents[2]


class Failure(Exception):
    """Why a case fails."""


# Gets a server's folder and a test of whether it still runs. Raises `Failure` on a wrong reply.
Client = Callable[[Path, Callable[[], bool]], None]


@dataclass(frozen=True)
class Case:
    command: list[str | Path]
    # For each program's name, the fewest processes in which dripline must see allocations.
    tracked: dict[str, int]
    environment: dict[str, str] = field(default_factory=dict)
    # What the run alone gets instead, so that it is short.
    alone_environment: dict[str, str] = field(default_factory=dict)
    # Seconds after which one run counts as a hang.
    limit: int = 300
    # The status of the run alone, and a pattern in its stdout, which show that it did its work.
    status: int = 0
    prints: str = ""
    # A pattern for what differs between two plain runs.
    varies: str | None = None
    # A pattern for the reasons for which the report may be incomplete.
    excuse: str | None = None
    # For a block size, how many such blocks all processes together leave.
    left: dict[int, int] = field(default_factory=dict)
    # The same for all that are definitely or indirectly lost. A bare preload has no scan.
    lost: dict[int, int] | None = None
    # The last word on stdout is the number of the command's own allocations.
    prints_allocations: bool = False
    # Gets the JSON report and stdout, and raises `Failure` if they do not agree.
    check: Callable[[dict[str, Any], str], None] | None = None
    # The command is a server, and gets SIGTERM when this returns.
    client: Client | None = None


# Gets what a `Client` gets, and keeps a host busy. It yields a count of the host's verified work.
Load = Callable[[Path, Callable[[], bool]], AbstractContextManager[Callable[[], int]]]


@dataclass(frozen=True)
class Host:
    """A program that starts without dripline, and is attached over and over until SIGTERM."""

    # It writes its pid to the file `pid`, and prints nothing unless something is wrong.
    command: list[str | Path]
    load: Load
    status: int = 0
    # Before each attach that must work, another one gets SIGKILL.
    kills_attach: bool = False


@dataclass(frozen=True)
class Recipe:
    name: str
    tools: list[str]
    # Builds what the case needs in the given folder, without dripline.
    prepare: Callable[[Path], Case | Host]
    is_short: bool = True
    is_looped: bool = False
    # How often a looped case runs, unless an option says otherwise.
    loops: int = 1000
