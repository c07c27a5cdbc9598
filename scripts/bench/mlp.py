"""mlp.py BATCH WIDTHS [profiled]: prints the microseconds of one training step."""

import contextlib
import importlib
import itertools
import sys
import time

torch = importlib.import_module("torch")

ROUNDS = 60
STEPS = 20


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

    mean_step()
    times = []
    for _ in range(ROUNDS):
        # The time that the profiler takes to start and to stop does not count.
        with contextlib.ExitStack() as stack:
            if "profiled" in sys.argv:
                stack.enter_context(torch.profiler.profile(profile_memory=True, with_stack=True))
            times.append(mean_step())
    print(min(times) * 1e6)


if __name__ == "__main__":
    main()
