#!/usr/bin/env python3
"""Writes pytorch_results.json: training steps and derivatives of both orders, by PyTorch in double
precision."""

import itertools
import json
from pathlib import Path

import torch
from torch import nn

ROWS, BATCH, STEPS, RATE, DECAY, LOSS_PARAMETER = 5, 3, 4, 0.05, 0.1, 0.75
ACTIVATIONS = {
    "sigmoid": nn.Sigmoid,
    "hard-sigmoid": lambda: Apply(
        lambda z: (z / 6 + 0.5).clamp(0, 1)
    ),  # nn.Hardsigmoid has no double backward
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "silu": nn.SiLU,
    "gelu": nn.GELU,
    "softplus": nn.Softplus,
    "leaky-relu": nn.LeakyReLU,
    "sine": lambda: Apply(torch.sin),
}
OUTPUTS = {
    "none": nn.Identity,
    "sigmoid": nn.Sigmoid,
    "exp": lambda: Apply(torch.exp),
    "softplus": nn.Softplus,
}
LOSSES = {
    "mse": nn.MSELoss(),
    "mae": nn.L1Loss(),
    "huber": nn.HuberLoss(delta=LOSS_PARAMETER),
    "cross-entropy": nn.CrossEntropyLoss(),
    "poisson": lambda y, t: 2 * (torch.xlogy(t, t) - t * y.log() - t + y).mean(),
    "gamma": lambda y, t: 2 * ((y / t).log() + t / y - 1).mean(),
    "relative-mse": lambda y, t: ((y - t) / t.abs().clamp(min=LOSS_PARAMETER)).square().mean(),
    "quantile": lambda y, t: torch.maximum(LOSS_PARAMETER * (t - y), (LOSS_PARAMETER - 1) * (t - y)).mean(),
}
OPTIMIZERS = {
    "sgd": lambda parameters: torch.optim.SGD(parameters, RATE, momentum=0.9, weight_decay=DECAY),
    "adam": lambda parameters: torch.optim.Adam(parameters, RATE, weight_decay=DECAY),
    "adamw": lambda parameters: torch.optim.AdamW(parameters, RATE, weight_decay=DECAY),
}


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def eighths(*shape):
    """Short to write, and exact in float32."""
    return (torch.randn(*shape) * 12).round().double() / 8 + 1 / 64


def flat(network):
    return nn.utils.parameters_to_vector(network.parameters()).tolist()


def make_network(widths, activation, output):
    layers = [[nn.Linear(*pair), ACTIVATIONS[activation]()] for pair in itertools.pairwise(widths)]
    network = nn.Sequential(*[*itertools.chain(*layers)][:-1], OUTPUTS[output]()).double()
    nn.utils.vector_to_parameters(eighths(len(flat(network))) / 4, network.parameters())
    return network, {"widths": widths, "activation": activation, "output": output, "start": flat(network)}


def steps(widths, activation, loss, optimizer, groups):
    output = {"poisson": "exp", "gamma": "softplus"}.get(loss, "none")
    network, result = make_network(widths, activation, output)
    inputs = eighths(ROWS, widths[0]) * 2
    targets = torch.randint(widths[-1], (ROWS,)) if loss == "cross-entropy" else eighths(ROWS, widths[-1])
    if output != "none":
        targets = targets.abs().round() if loss == "poisson" else targets.abs()
    result |= {"loss": loss, "optimizer": optimizer, "groups": groups}
    result |= {"rows": torch.hstack([inputs, targets.reshape(ROWS, -1)]).tolist()}

    weights, biases = ([*network.parameters()][start::2] for start in (0, 1))
    own_settings = {"lr": 0.02, "weight_decay": 0} if groups else {}
    stepper = OPTIMIZERS[optimizer]([{"params": weights}, {"params": biases} | own_settings])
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


def derivatives(widths, activation, output):
    network, result = make_network(widths, activation, output)
    x, v = eighths(ROWS, widths[0]).requires_grad_(), eighths(ROWS, widths[0])
    dy, w = eighths(ROWS, widths[-1]), eighths(ROWS, widths[-1]).requires_grad_()
    y = network(x)
    first = torch.autograd.grad(y, [x, *network.parameters()], dy, retain_graph=True)
    (backward,) = torch.autograd.grad(y, x, w, create_graph=True)
    second = torch.autograd.grad((dy * y).sum() + (v * backward).sum(), [w, x, *network.parameters()])
    arrays = {"x": [x], "dy": [dy], "v": [v], "w": [w], "y": [y], "dx": first[:1], "gradients": first[1:]}
    arrays |= {"jv": second[:1], "second_dx": second[1:2], "second_gradients": second[2:]}
    return result | {
        name: [float(f"{value:.9g}") for part in parts for value in part.flatten().tolist()]
        for name, parts in arrays.items()
    }


def main():
    torch.manual_seed(0)
    shapes = [[2, 3, 2], [2, 2, 2, 3]]
    choices = zip(
        *map(itertools.cycle, (shapes + shapes[:1], ACTIVATIONS, LOSSES, OPTIMIZERS, [False, True]))
    )
    outputs = itertools.cycle([*OUTPUTS, "none"])
    tables = {
        "steps": [steps(*choice) for choice in itertools.islice(choices, 24)],
        "derivatives": [
            derivatives(widths, activation, next(outputs))
            for activation in ACTIVATIONS
            for widths in ([3, 6, 1], [3, 5, 4, 2])
        ],
    }
    parts = [f'"{name}": [\n' + ",\n".join(map(json.dumps, rows)) + "\n]" for name, rows in tables.items()]
    Path(__file__).with_name("pytorch_results.json").write_text("{" + ",\n".join(parts) + "}\n")


if __name__ == "__main__":
    main()
