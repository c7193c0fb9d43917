"""A PyTorch module over hingefit's fused networks."""

import functools
import json
import math
import os
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.dlpack import to_dlpack

from hingefit import _core

__all__ = ["MLP"]

# For what the fused passes lack.
_ACTIVATIONS = {
    "none": lambda z: z,
    "exp": torch.exp,
    "gelu": functional.gelu,
    "hard-sigmoid": functional.hardsigmoid,
    "leaky-relu": functional.leaky_relu,
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "silu": functional.silu,
    "sine": torch.sin,
    "softplus": functional.softplus,
    "tanh": torch.tanh,
}
_PRECISIONS = {torch.float16: "fp16", torch.bfloat16: "bf16"}


def _make_network(settings: str, device: torch.device, precision: str, threads: int) -> _core.Network:
    return _core.Network(
        json.loads(settings) | {"device": str(device), "precision": precision, "threads": threads}
    )


def _stream(x: Tensor) -> int:
    return torch.cuda.current_stream(x.device).cuda_stream if x.is_cuda else 0


def _run_forward(network: _core.Network, parameters: Tensor, x: Tensor, outputs: int) -> tuple[Tensor, int]:
    y = x.new_empty((*x.shape[:-1], outputs))
    return y, network.forward(to_dlpack(parameters), to_dlpack(x), to_dlpack(y), _stream(x))


def _run_backward(
    network: _core.Network, number: int, parameters: Tensor, x: Tensor, dy: Tensor, wanted: Sequence[bool]
) -> tuple[Any, Any]:
    gradients = torch.zeros_like(parameters) if wanted[0] else None
    dx = torch.empty_like(x) if wanted[1] else None
    dy = dy.contiguous()
    network.backward(
        number,
        to_dlpack(parameters),
        to_dlpack(x),
        to_dlpack(torch.empty_like(dy)),
        to_dlpack(dy),
        None if dx is None else to_dlpack(dx),
        None if gradients is None else to_dlpack(gradients),
        _stream(x),
    )
    return gradients, dx


class _Forward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, parameters: Tensor, x: Tensor, module: "MLP", network: _core.Network) -> Tensor:
        y, number = _run_forward(network, parameters, x, module.outputs)
        ctx.made_by = module, network, number
        ctx.save_for_backward(parameters, x)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            return *_Backward.apply(*ctx.saved_tensors, dy, ctx.made_by, ctx.needs_input_grad), None, None
        _, network, number = ctx.made_by
        parameters, x = ctx.saved_tensors
        return *_run_backward(network, number, parameters, x, dy, ctx.needs_input_grad), None, None


class _Backward(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, parameters: Tensor, x: Tensor, dy: Tensor, made_by: Any, wanted: Sequence[bool]
    ) -> Any:
        ctx.made_by = _, network, number = made_by
        ctx.save_for_backward(parameters, x, dy)
        ctx.set_materialize_grads(False)
        return _run_backward(network, number, parameters, x, dy, wanted)

    @staticmethod
    def backward(ctx: Any, by_gradients: Tensor | None, v: Tensor | None) -> tuple[Tensor | None, ...]:
        module, network, number = ctx.made_by
        parameters, x, dy = ctx.saved_tensors
        if by_gradients is not None or torch.is_grad_enabled():
            return *_composed_double_backward(module, ctx.saved_tensors, (by_gradients, v)), None, None
        if v is None:
            return (None,) * 5
        dy = dy.contiguous()
        gradients, dw = torch.zeros_like(parameters), torch.empty_like(dy)
        dx = torch.empty_like(x) if ctx.needs_input_grad[1] else None
        tensors = (parameters, x, v.contiguous(), dy, dx, dw, gradients)
        network.double_backward(number, *(None if t is None else to_dlpack(t) for t in tensors), _stream(x))
        return gradients, dx, dw, None, None


def _composed_double_backward(
    module: "MLP", saved: Sequence[Tensor], arriving: Sequence[Tensor | None]
) -> Any:
    goes_further = torch.is_grad_enabled()
    with torch.enable_grad():
        # The views keep these three apart, where one was computed from another.
        parameters, x, dy = leaves = [
            t.view_as(t) if t.requires_grad else t.detach().requires_grad_() for t in saved
        ]
        first = torch.autograd.grad(module._composed(parameters, x), (parameters, x), dy, create_graph=True)
        total = sum((grad * by).sum() for grad, by in zip(first, arriving) if by is not None)
        if not isinstance(total, Tensor):
            return None, None, None
        return torch.autograd.grad(total, leaves, create_graph=goes_further, allow_unused=True)


# torch.compile keeps these operators whole. They can take no objects, so their networks are kept here.
_compiled_network = functools.cache(_make_network)


@torch.library.custom_op("hingefit::forward", mutates_args=())
def _forward_op(parameters: Tensor, x: Tensor, settings: str, precision: str, outputs: int) -> Tensor:
    network = _compiled_network(settings, x.device, precision, torch.get_num_threads())
    return _run_forward(network, parameters.contiguous(), x.contiguous(), outputs)[0]


@torch.library.custom_op("hingefit::backward", mutates_args=())
def _backward_op(
    parameters: Tensor, x: Tensor, dy: Tensor, settings: str, precision: str, wants_dx: bool
) -> tuple[Tensor, Tensor]:
    network = _compiled_network(settings, x.device, precision, torch.get_num_threads())
    gradients, dx = _run_backward(network, 0, parameters.contiguous(), x.contiguous(), dy, (True, wants_dx))
    return gradients, dx if wants_dx else x.new_empty(0)


@_forward_op.register_fake
def _(parameters: Tensor, x: Tensor, settings: str, precision: str, outputs: int) -> Tensor:
    return x.new_empty((*x.shape[:-1], outputs))


@_backward_op.register_fake
def _(
    parameters: Tensor, x: Tensor, dy: Tensor, settings: str, precision: str, wants_dx: bool
) -> tuple[Tensor, Tensor]:
    return parameters.new_empty(parameters.shape), x.new_empty(x.shape if wants_dx else 0)


def _keep_for_backward(ctx: Any, inputs: Any, output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.settings = inputs[2:4]


def _differentiate_op(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
    wants_dx = ctx.needs_input_grad[1]
    gradients, dx = _backward_op(*ctx.saved_tensors, dy, *ctx.settings, wants_dx)
    return gradients, dx if wants_dx else None, None, None, None


_forward_op.register_autograd(_differentiate_op, setup_context=_keep_for_backward)


class MLP(nn.Module):
    """A fully connected network, after any encodings. All its parameters are one flat tensor, `params`.

    `encoding` is a kind such as "hash-grid", a dictionary of its settings, or a list of those. A GPU plans
    for `batch_size` rows, and takes any number.
    """

    def __init__(
        self,
        inputs: int,
        hidden: Sequence[int],
        outputs: int,
        activation: str = "relu",
        encoding: str | dict[str, Any] | Sequence[str | dict[str, Any]] | None = None,
        output_activation: str = "none",
        batch_size: int | None = None,
    ) -> None:
        super().__init__()
        self.inputs, self.hidden, self.outputs = inputs, list(hidden), outputs
        self.activation, self.output_activation, self.encoding = activation, output_activation, encoding
        names = "inputs", "hidden", "outputs", "activation", "output_activation", "encoding"
        settings = {name: getattr(self, name) for name in names} | {"batch_size": batch_size}
        self._settings = json.dumps(settings, default=lambda array: array.tolist())
        network = _core.Network(settings | {"seed": int(torch.randint(2**62, (), device="cpu"))})
        self._tensors = network.tensors()
        self.params = nn.Parameter(torch.as_tensor(network.parameters()))
        self._networks: dict[Any, _core.Network] = {}

    def _views(self, flat: Tensor) -> dict[str, Tensor]:
        return {
            name: flat[first : first + math.prod(shape)].view(shape) for name, shape, first in self._tensors
        }

    def _layers(self, flat: Tensor) -> list[tuple[Tensor, Tensor]]:
        views = self._views(flat)
        return [(views[f"layers.{i}.weight"], views[f"layers.{i}.bias"]) for i in range(len(self.hidden) + 1)]

    def layers(self) -> list[tuple[Tensor, Tensor]]:
        """Each layer's weight and bias, shaped as in `torch.nn.Linear`. They are views of `params`."""
        return self._layers(self.params)

    def tensors(self) -> dict[str, Tensor]:
        """The same by name, with the encodings' too."""
        return self._views(self.params)

    def _composed(self, parameters: Tensor, x: Tensor) -> Tensor:
        if self.encoding not in (None, "none"):
            raise NotImplementedError(
                "an MLP with an encoding is float32, "
                "and has a second derivative only through its input's gradient"
            )
        for i, (weight, bias) in enumerate(self._layers(parameters)):
            name = self.activation if i < len(self.hidden) else self.output_activation
            x = _ACTIVATIONS[name.replace("_", "-")](functional.linear(x, weight, bias))
        return x

    def forward(self, x: Tensor) -> Tensor:
        parameters = self.params
        if x.shape[-1:] != (self.inputs,):
            raise ValueError(f"x has the shape {tuple(x.shape)}, and its last size must be {self.inputs}")
        if parameters.dtype is not torch.float32:
            return self._composed(parameters, x)
        if x.dtype is not torch.float32:
            if x.dtype not in _PRECISIONS:
                raise TypeError(f"x is {x.dtype}, and the parameters are torch.float32")
            x = x.float()
        precision = "fp32"
        if x.is_cuda and torch.is_autocast_enabled("cuda"):
            precision = _PRECISIONS.get(torch.get_autocast_dtype("cuda"), precision)
        if torch.compiler.is_compiling():
            return _forward_op(parameters, x, self._settings, precision, self.outputs)
        key = parameters.device, precision, torch.get_num_threads()
        if key not in self._networks:
            self._networks[key] = _make_network(self._settings, *key)
        return _Forward.apply(parameters, x.contiguous(), self, self._networks[key])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a model file, for `hingefit.load`, the command line and C++."""
        flat = self.params.detach().to("cpu", torch.float32)
        _core.Network(json.loads(self._settings)).model(to_dlpack(flat)).save(path)

    def extra_repr(self) -> str:
        encoding = "" if self.encoding is None else f", encoding={self.encoding!r}"
        return f"{self.inputs}, {self.hidden}, {self.outputs}, activation={self.activation!r}{encoding}"

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_networks": {}}
