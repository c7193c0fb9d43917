#!/usr/bin/env python3
"""Writes pytorch_results.json: a few steps of PyTorch in double precision, for the reference to match."""

import itertools
import json
from pathlib import Path

import torch
from torch import nn

ROWS, BATCH, STEPS, RATE, DECAY, HUBER_DELTA = 5, 3, 4, 0.05, 0.1, 0.75
ACTIVATIONS = {
    "sigmoid": nn.Sigmoid,
    "hard-sigmoid": nn.Hardsigmoid,
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "silu": nn.SiLU,
}
LOSSES = {
    "mse": nn.MSELoss(),
    "mae": nn.L1Loss(),
    "huber": nn.HuberLoss(delta=HUBER_DELTA),
    "cross-entropy": nn.CrossEntropyLoss(),
}
OPTIMIZERS = {
    "sgd": lambda parameters: torch.optim.SGD(parameters, RATE, momentum=0.9, weight_decay=DECAY),
    "adam": lambda parameters: torch.optim.Adam(parameters, RATE, weight_decay=DECAY),
    "adamw": lambda parameters: torch.optim.AdamW(parameters, RATE, weight_decay=DECAY),
}


def eighths(*shape):
    """Short to write, and exact in float32."""
    return (torch.randn(*shape) * 12).round().double() / 8 + 1 / 64


def flat(network):
    return nn.utils.parameters_to_vector(network.parameters()).tolist()


def run(widths, activation, loss, optimizer):
    layers = [[nn.Linear(*pair), ACTIVATIONS[activation]()] for pair in itertools.pairwise(widths)]
    network = nn.Sequential(*[*itertools.chain(*layers)][:-1]).double()
    nn.utils.vector_to_parameters(eighths(len(flat(network))) / 2, network.parameters())
    inputs = eighths(ROWS, widths[0]) * 2
    targets = torch.randint(widths[-1], (ROWS,)) if loss == "cross-entropy" else eighths(ROWS, widths[-1])
    result = {"widths": widths, "activation": activation, "loss": loss, "optimizer": optimizer}
    result |= {"rows": torch.hstack([inputs, targets.reshape(ROWS, -1)]).tolist(), "start": flat(network)}

    stepper = OPTIMIZERS[optimizer](network.parameters())
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(stepper, STEPS)
    losses = []
    for x, y in itertools.islice(itertools.cycle(zip(inputs.split(BATCH), targets.split(BATCH))), STEPS):
        stepper.zero_grad()
        value = LOSSES[loss](network(x), y)
        value.backward()
        stepper.step()
        schedule.step()
        losses.append(value.item())
    return result | {"losses": losses, "end": flat(network)}


def main():
    torch.manual_seed(0)
    choices = zip(*map(itertools.cycle, ([[2, 3, 2], [2, 2, 2, 3]], ACTIVATIONS, LOSSES, OPTIMIZERS)))
    lines = [json.dumps(run(*choice)) for choice in itertools.islice(choices, 20)]
    Path(__file__).with_name("pytorch_results.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
