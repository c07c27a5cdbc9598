"""What a training step costs in PyTorch, beside its own profiler, and in ND4J."""

import os
import subprocess
import sys
from pathlib import Path

from measuring import header, row

HERE = Path(__file__).parent.resolve()
# Each a batch, and the widths of the layers. The first is that of PyTorch's quickstart.
SMALLER = [("64", "784-256-10"), ("32", "64-32-10")]
NETWORKS = {"PyTorch": [("64", "784-512-512-10"), *SMALLER], "ND4J": SMALLER}
TARGETS = {"PyTorch": 1.15, "ND4J": 1.25}


def microseconds(command: list[str], work: Path) -> float:
    one_thread = {**os.environ, "OMP_NUM_THREADS": "1"}
    return float(
        subprocess.check_output(command, cwd=work, env=one_thread, stderr=subprocess.DEVNULL)
    )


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
            rounds = [[microseconds(command, work) for command in commands] for _ in range(runs)]
            native, *others = (min(times) for times in zip(*rounds, strict=True))
            cells = [f"{each / native:.2f}×" for each in others] + [""]
            if others[0] > native * TARGETS[name]:
                cells[0] += f" (over {TARGETS[name]})"
            row(f"{name}, {widths}, batch {batch}", f"{native:.0f} µs", *cells[:3])
