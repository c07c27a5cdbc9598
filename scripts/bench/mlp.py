"""mlp.py BATCH WIDTHS [profiled]: prints a training step's microseconds for each line of input."""

import contextlib
import importlib
import itertools
import sys
import time

torch = importlib.import_module("torch")

STEPS = 30


def main() -> None:
    batch, widths = int(sys.argv[1]), list(map(int, sys.argv[2].split("-")))
    torch.set_num_threads(1)
    linear = [torch.nn.Linear(*pair) for pair in itertools.pairwise(widths)]
    model = torch.nn.Sequential(*[each for it in linear for each in (it, torch.nn.ReLU())][:-1])
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    inputs, labels = torch.randn(batch, widths[0]), torch.randint(widths[-1], (batch,))

    def mean_step() -> float:
        start = time.perf_counter()
        for _ in range(STEPS):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs), labels).backward()
            optimizer.step()
        return (time.perf_counter() - start) / STEPS

    for _ in sys.stdin:
        mean_step()
        # The time that the profiler takes to start and to stop does not count.
        with contextlib.ExitStack() as stack:
            if "profiled" in sys.argv:
                stack.enter_context(torch.profiler.profile(profile_memory=True, with_stack=True))
            seconds = mean_step()
        print(seconds * 1e6, flush=True)


if __name__ == "__main__":
    main()
