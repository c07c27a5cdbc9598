"""Shells, compilers and language runtimes, each with some work of programs/ to do."""

from pathlib import Path

from case import PROGRAMS, REPOSITORY, Case, Recipe
from process import tool

MAKE_TARGETS = 1000


def pipelines(_: Path) -> Case:
    tracked = {"bash": 100, "sort": 2, "sed": 100, "xargs": 1}
    return Case(["bash", PROGRAMS / "pipelines.sh"], tracked, status=3, prints="the exit trap")


def git(_: Path) -> Case:
    return Case(["bash", PROGRAMS / "git.sh"], {"git": 50})


def make(_: Path) -> Case:
    return Case(
        ["make", "-s", "-j16", "-f", PROGRAMS / "many.mk", f"COUNT={MAKE_TARGETS}"],
        {"make": 1, "sh": MAKE_TARGETS, "seq": MAKE_TARGETS, "cksum": MAKE_TARGETS},
        prints=f"^{MAKE_TARGETS}\n",
    )


def gcc(_: Path) -> Case:
    script = """
        gcc -O2 -g -pipe "$0/examples/orders.c" -o orders
        g++ -O2 -flto=2 -frandom-seed=1 "$0/tests/programs/operators.cc" -o operators
        cksum orders operators
        ./orders
        ./operators
        echo 'int main(void) { return undeclared; }' | gcc -fsyntax-only -xc - || echo "status $?"
    """
    tracked = {"cc1": 2, "cc1plus": 1, "lto1": 1, "as": 2, "ld": 2, "orders": 1}
    return Case(["bash", "-ec", script, REPOSITORY], tracked)


def rustc(_: Path) -> Case:
    # rustup chooses a toolchain by the folder, and the case runs outside the repository.
    compiler = Path(tool(REPOSITORY, "rustc", "--print", "sysroot").strip()) / "bin/rustc"
    script = '"$0" --edition 2024 -O -C codegen-units=4 "$1" -o words; cksum words; ./words'
    return Case(
        ["bash", "-ec", script, compiler, PROGRAMS / "words.rs"],
        {"cc": 1, "words": 1},
        excuse=r"^(rustc|rust-lld) \(pid \d+\) has an allocator linked into its executable",
    )


def perl(_: Path) -> Case:
    return Case(["perl", PROGRAMS / "work.pl"], {"perl": 9})


def node(_: Path) -> Case:
    return Case(["node", PROGRAMS / "work.js"], {"node": 2})


def go(work: Path) -> Case:
    # The go tool is a static program, which dripline cannot track.
    tool(work, "go", "build", "-o", "cgo", PROGRAMS / "cgo.go", CGO_ENABLED="1")
    return Case([work / "cgo"], {"cgo": 2}, left={777: 16})


def java(work: Path) -> Case:
    tool(work, "javac", "-d", work, PROGRAMS / "Work.java")
    return Case(["java", "-Xmx128m", "-XX:-UsePerfData", "-cp", work, "Work"], {"java": 1})


RECIPES = [
    Recipe("bash pipelines", ["bash"], pipelines),
    Recipe("git", ["bash", "git"], git, is_short=False),
    Recipe("make -j", ["make"], make, is_short=False),
    Recipe("gcc", ["bash", "gcc", "g++", "make"], gcc),
    Recipe("rustc", ["bash", "cc", "rustc"], rustc),
    Recipe("perl", ["perl"], perl),
    Recipe("node", ["node"], node),
    Recipe("go with cgo", ["cc", "go"], go),
    Recipe("java", ["java", "javac"], java),
]
