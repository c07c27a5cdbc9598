"""Trains a small network, and keeps too much of each step unless it is run with `mended`."""

import sys

import torch

STEPS = 200

losses: list[torch.Tensor | float] = []
previews: list[torch.Tensor] = []


def train(is_mended: bool) -> None:
    layers = [torch.nn.Linear(256, 64), torch.nn.ReLU(), torch.nn.Linear(64, 10)]
    model = torch.nn.Sequential(*layers)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(STEPS):
        inputs, targets = torch.randn(128, 256), torch.randn(128, 10)
        loss = torch.nn.functional.mse_loss(model(inputs), targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if is_mended:
            losses.append(loss.item())
        else:
            losses.append(loss)
            previews.append(inputs[0])


if __name__ == "__main__":
    train(is_mended="mended" in sys.argv[1:])
    print(f"{len(losses)} steps")
