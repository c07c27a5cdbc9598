"""The programs of tests/programs that race with dripline, and so are run over and over."""

from dataclasses import dataclass, field
from pathlib import Path

from case import REPOSITORY, Case, Recipe
from process import tool


@dataclass(frozen=True)
class Row:
    source: str
    flags: str = ""
    arguments: str = ""
    # The fewest processes that allocate.
    processes: int = 1
    # These three are those of `Case`.
    left: dict[int, int] = field(default_factory=dict)
    varies: str | None = None
    prints_allocations: bool = False


NUMBERS = r"-?\d+"
TABLE = [
    Row("forks.c", "", "fork 4", processes=5, left={32: 0, 701: 1, 702: 1, 703: 4}),
    Row("forks.c", "", "raw 4", processes=5, left={32: 0, 701: 1, 702: 1, 703: 4}),
    Row("handover.c", "", "4 10000", left={24: 0, 1100: 0, 1500: 0}),
    # Up to 100 threads, it does not print the growth of its address space.
    Row("threads.c", "", "short 100", left={8: 0, 51: 100}),
    Row("threads.c", "", "crowd 64", left={52: 64}),
    Row("interrupted.c", "", "", left={40: 0}, varies=NUMBERS, prints_allocations=True),
    Row("interrupted.c", "", "altstack", left={40: 0}, varies=NUMBERS, prints_allocations=True),
    Row("fork_in_handler.c", "", "fork", varies=NUMBERS, prints_allocations=True),
    Row("fork_in_handler.c", "", "_Fork", varies=NUMBERS, prints_allocations=True),
    Row("daemon.c", "", "", left={704: 1}),
]


def recipe(row: Row) -> Recipe:
    source = REPOSITORY / "tests/programs" / row.source
    compiler, standard = ("c++", "-std=c++17") if source.suffix == ".cc" else ("cc", "-std=gnu11")

    def prepare(work: Path) -> Case:
        usual = [standard, "-O2", "-g", "-fomit-frame-pointer", "-pthread"]
        usual += ["-I", str(REPOSITORY / "interposer/include")]
        tool(work, compiler, *usual, source, "-o", source.stem, *row.flags.split(), "-ldl")
        return Case(
            [work / source.stem, *row.arguments.split()],
            {source.stem: row.processes},
            limit=60,
            left=row.left,
            varies=row.varies,
            prints_allocations=row.prints_allocations,
        )

    name = " ".join(filter(None, ["racy", source.stem, row.flags, row.arguments]))
    return Recipe(name, [compiler], prepare, is_looped=True)


RECIPES = [recipe(row) for row in TABLE]
