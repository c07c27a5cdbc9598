"""What a training step costs in PyTorch, beside its own profiler, and in ND4J."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from subprocess import DEVNULL, PIPE

from measuring import header, row

HERE = Path(__file__).parent.resolve()
# Each a batch, and the widths of the layers. The first is that of PyTorch's quickstart.
SMALLER = [("64", "784-256-10"), ("32", "64-32-10")]
NETWORKS = {"PyTorch": [("64", "784-512-512-10"), *SMALLER], "ND4J": SMALLER}
TARGETS = {"PyTorch": 1.15, "ND4J": 1.25}
WARM_UP = 3
TURNS_PER_RUN = 20


def take_turns(commands: list[list[str]], turns: int, work: Path) -> list[list[float]]:
    """Each turn's microseconds for each command. So all meet a busy machine in the same state."""

    def start(command: list[str]) -> subprocess.Popen[bytes]:
        one_thread = {**os.environ, "OMP_NUM_THREADS": "1"}
        return subprocess.Popen(
            command, cwd=work, env=one_thread, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
        )

    def ask(process: subprocess.Popen[bytes]) -> float:
        assert process.stdin and process.stdout
        process.stdin.write(b"\n")
        process.stdin.flush()
        return float(process.stdout.readline() or sys.exit(f"{process.args!r} has ended"))

    with ExitStack() as stack:
        processes = [stack.enter_context(start(command)) for command in commands]
        return [list(map(ask, processes)) for _ in range(WARM_UP + turns)][WARM_UP:]


def table(dripline: str, runs: int, work: Path) -> None:
    tools = Path(os.environ.get("TOOLS", ""))
    python, path = tools / "runtimes/pytorch/bin/python", f".:{tools}/nd4j/*"
    if not python.exists():
        sys.exit("the table of tensors needs PyTorch, which `make bench` fetches with micromamba")
    subprocess.run(["javac", "-cp", path, "-d", ".", HERE / "Mlp.java"], cwd=work, check=True)
    programs = {
        "PyTorch": [str(python), str(HERE / "mlp.py")],
        "ND4J": ["java", "-Xmx512m", "-cp", path, "Mlp"],
    }
    run = [dripline, "run", "--no-scan", "--checkpoint", "never"]
    header("training step", "native", "dripline", "--tensors-only", "torch.profiler")
    for name, program in programs.items():
        for batch, widths in NETWORKS[name]:
            alone = [*program, batch, widths]
            commands = [alone, [*run, "--", *alone], [*run, "--tensors-only", "--", *alone]]
            commands += [[*alone, "profiled"]] if name == "PyTorch" else []
            turns = take_turns(commands, TURNS_PER_RUN * runs, work)
            native = median(turn[0] for turn in turns)
            ratios = [median(it[at] / it[0] for it in turns) for at in range(1, len(commands))]
            cells = [f"{ratio:.2f}×" for ratio in ratios] + [""]
            if ratios[0] > TARGETS[name]:
                cells[0] += f" (over {TARGETS[name]})"
            row(f"{name}, {widths}, batch {batch}", f"{native:.0f} µs", *cells[:3])
