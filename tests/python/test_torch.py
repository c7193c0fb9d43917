import copy
import io

import hingefit
import pytest
import torch
from hingefit.torch import MLP
from torch import nn
from torch.testing import assert_close


class Sine(nn.Module):
    def forward(self, z):
        return z.sin()


ACTIVATIONS = {
    "sigmoid": nn.Sigmoid,
    "hard-sigmoid": nn.Hardsigmoid,
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "silu": nn.SiLU,
    "gelu": nn.GELU,
    "softplus": nn.Softplus,
    "leaky-relu": nn.LeakyReLU,
    "sine": Sine,
}
GRID = {"kind": "hash-grid", "levels": 4, "table_bits": 10, "finest": 32, "coarsest": 4}


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    torch.manual_seed(0)
    return request.param


def twin_of(net):
    layers = []
    for weight, bias in net.layers():
        layers += [nn.Linear(*weight.shape[::-1], device=weight.device), ACTIVATIONS[net.activation]()]
        layers[-2].load_state_dict({"weight": weight, "bias": bias})
    return nn.Sequential(*layers[:-1])


def gradients(net, x, loss):
    net.zero_grad()
    x = x.clone().requires_grad_()
    loss(net, x).backward()
    return torch.cat([(p.grad if p.grad is not None else 0 * p).flatten() for p in net.parameters()]), x.grad


def slope(y, x):
    return torch.autograd.grad(y.sum(), x, create_graph=True)[0]


def first_order(net, x):
    # The second batch comes between the first's two passes.
    return net(x).square().sum() + net(x[:2] + 1).sum()


def eikonal(net, x):
    y = net(x)
    return (slope(y.square(), x).norm(dim=-1) - 1).square().sum() + y.sum()


def laplacian(net, x):
    return slope(slope(net(x), x)[..., 0], x).square().sum()


def gradient_penalty(net, x):
    return sum(
        g.square().sum()
        for g in torch.autograd.grad(net(x).square().sum(), list(net.parameters()), create_graph=True)
    )


def expect_same_gradients(net, twin, x, loss):
    for ours, theirs in zip(gradients(net, x, loss), gradients(twin, x, loss)):
        assert (ours - theirs).norm() <= 1e-4 * theirs.norm()


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_matches_pytorchs_layers_to_second_order(device, activation):
    net = MLP(3, [17, 32], 2, activation=activation).to(device)
    x = torch.randn(5, 3, 7, device=device).transpose(1, 2)
    assert_close(net(x), twin_of(net)(x))
    expect_same_gradients(net, twin_of(net), x, first_order)
    if activation != "hard-sigmoid":  # PyTorch has no second derivative for it.
        expect_same_gradients(net, twin_of(net), x, eikonal)


@pytest.mark.parametrize("loss", [laplacian, gradient_penalty])
def test_goes_beyond_the_fused_passes(device, loss):
    net = MLP(2, [16, 16], 1, activation="tanh").to(device)
    expect_same_gradients(net, twin_of(net), torch.randn(9, 2, device=device), loss)


def test_takes_any_batch_shape_and_type(device):
    net = MLP(3, [8], 2).to(device)
    for shape in (), (0,), (1,), (2, 0, 4):
        y = net(torch.ones(*shape, 3, device=device))
        y.sum().backward()
        assert y.shape == (*shape, 2)
    x = torch.randn(4, 3, device=device)
    with torch.inference_mode():
        expected = net(x)
    with torch.autocast(device):
        assert_close(net(x.bfloat16()), expected, atol=0.05, rtol=0.05)
    with pytest.raises(ValueError, match="last size must be 3"):
        net(x.T)
    assert_close(net.double()(x.double()).float(), expected)


def test_learns_a_picture_with_a_grid_and_keeps_it(device, tmp_path):
    net = MLP(2, [32], 1, encoding=GRID).to(device)
    x = torch.rand(2000, 2, device=device)
    y = torch.sin(25 * x.prod(1, keepdim=True))
    optimizer = torch.optim.Adam(net.parameters(), lr=0.02, eps=1e-15)
    for _ in range(150):
        optimizer.zero_grad()
        (loss := nn.functional.mse_loss(net(x), y)).backward()
        optimizer.step()
    assert loss < 1e-3

    loaded = MLP(2, [32], 1, encoding=GRID).to(device)
    loaded.load_state_dict(net.state_dict())
    torch.save(net, file := io.BytesIO())
    for other in loaded, copy.deepcopy(net), torch.load(io.BytesIO(file.getvalue()), weights_only=False):
        assert torch.equal(other(x), net(x))
    net.save(tmp_path / "model")
    assert hingefit.load(tmp_path / "model").predict(x.cpu().numpy()) == pytest.approx(
        net(x)[:, 0].tolist(), abs=1e-4
    )


def test_layers_are_views_whose_changes_are_noticed(device):
    net = MLP(2, [], 1).to(device)
    y = net(x := torch.ones(2, device=device))
    with torch.no_grad():
        for tensor in net.layers()[0]:
            tensor.fill_(2)
    assert net(x).item() == 6
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


def test_compiles_with_no_break(device):
    net = MLP(2, [16], 3, activation="tanh", encoding=GRID).to(device)
    compiled = torch.compile(net, fullgraph=True, backend="aot_eager")
    expect_same_gradients(compiled, net, torch.rand(6, 2, device=device), first_order)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch has no GPU")
def test_replays_from_a_cuda_graph():
    net = MLP(3, [32], 1).cuda()
    graphed = torch.cuda.make_graphed_callables(
        copy.deepcopy(net), (torch.zeros(64, 3, device="cuda", requires_grad=True),)
    )
    expect_same_gradients(
        graphed, net, torch.randn(64, 3, device="cuda"), lambda net, x: net(x).square().sum()
    )
