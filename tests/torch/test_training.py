"""Autograd, optimisers and autocast against the CPU device; compiles and memory over many steps."""

import pytest
import torch
from helpers import assert_as_on_cpu, moved, run_python
from networks import ConvolutionalNet, Transformer, train_step
from torch import nn, optim
from torch.utils._pytree import tree_leaves


@pytest.mark.parametrize("network", [Transformer, ConvolutionalNet])
def test_twenty_steps_of_adamw(network):
    def train(model, batches):
        optimizer = optim.AdamW(model.parameters(), lr=3e-3)
        losses = torch.stack([train_step(model, optimizer, *batch) for batch in batches])
        assert losses[-5:].mean() < losses[:5].mean()
        return losses, list(model.buffers()), model.eval()(batches[0][0]).detach()

    model = network()
    assert_as_on_cpu(train, model, [model.batch(16) for _ in range(20)], tolerance=5e-4)


@pytest.mark.parametrize("network", [Transformer, ConvolutionalNet])
@pytest.mark.parametrize("reads", [False, True])
def test_training_settles(network, reads):
    model = network().to("frit")
    optimizer = optim.AdamW(model.parameters())
    schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, 30)

    def figures_after(steps):
        for _ in range(steps):
            loss = train_step(model, optimizer, *(x.to("frit") for x in model.batch(16)))
            schedule.step()
            assert not reads or loss.item() > 0
        torch.frit.synchronize()
        stats = torch.frit.stats()
        return stats["compiles"], stats["plan_misses"], torch.frit.memory_allocated()

    assert figures_after(4) == figures_after(20)


def test_peak_memory_is_near_eagers():
    for line in run_python("import peak_memory; peak_memory.main()").splitlines():
        assert float(line.split()[-1]) <= 1.1, line


OPTIMIZERS = [
    (optim.SGD, {"lr": 0.1, "momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
    (optim.Adam, {"amsgrad": True, "weight_decay": 0.1, "maximize": True}),
    (optim.AdamW, {"lr": 0.01}),
    *((kind, {}) for kind in (optim.Adagrad, optim.Adadelta, optim.Adamax, optim.NAdam, optim.RAdam)),
    *((kind, {}) for kind in (optim.RMSprop, optim.Rprop, optim.ASGD, optim.Adafactor)),
]


@pytest.mark.parametrize(
    ("kind", "options"),
    [(kind, {**options, "foreach": foreach}) for kind, options in OPTIMIZERS for foreach in (False, True)]
    + [(kind, {**options, "fused": True}) for kind, options in OPTIMIZERS[:3]],
)
def test_optimizer(kind, options):
    def train(model, x):
        optimizer = kind(model.parameters(), **options)
        for _ in range(4):
            optimizer.zero_grad()
            model(x).square().mean().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()
        return [parameter.detach() for parameter in model.parameters()]

    assert_as_on_cpu(train, nn.Linear(4, 3), torch.randn(5, 4))


def test_second_derivatives_and_writes_under_autograd():
    def program(x):
        y = x.tanh() * 2
        y[1:].mul_(x[:-1])
        (slope,) = torch.autograd.grad(y.softmax(0)[0], x, create_graph=True)
        return slope.detach(), torch.autograd.grad(slope.square().sum(), x)

    assert_as_on_cpu(program, torch.randn(5, requires_grad=True))


def test_autograd_notices_a_write_to_what_it_saved():
    y = torch.ones(3, device="frit", requires_grad=True).exp()
    y.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("network", [Transformer, ConvolutionalNet])
def test_autocast(network, dtype):
    def step(model, inputs, targets):
        with torch.autocast(inputs.device.type, dtype):
            logits = model(inputs)
            loss = nn.functional.cross_entropy(logits, targets)
        assert (logits.dtype, loss.dtype) == (dtype, torch.float32)
        loss.backward()
        return logits.detach(), loss.detach(), [parameter.grad for parameter in model.parameters()]

    model = network()
    arguments = (model, *model.batch(4))
    expected, actual = (tree_leaves(step(*moved(arguments, device))) for device in ("cpu", "frit"))
    # By norm: most gradients are far smaller than any absolute tolerance that suits the logits.
    for got, wanted in zip(actual, expected, strict=True):
        assert got.dtype == wanted.dtype
        assert (got.cpu() - wanted).double().norm() <= 4e-2 * wanted.double().norm()


@pytest.mark.parametrize("fused", [False, True])
def test_a_scaler_skips_a_step_that_overflows(fused):
    def train(weight):
        optimizer = optim.AdamW([weight], lr=0.1, fused=fused)
        scaler = torch.amp.GradScaler(weight.device.type, init_scale=4.0, growth_interval=2)
        history = []
        for factor in (1, float("inf"), 1, 1):
            optimizer.zero_grad()
            scaler.scale((weight * factor).square().sum()).backward()
            scaler.step(optimizer)
            scaler.update()
            history.append((weight.detach().clone(), scaler.get_scale()))
        return history

    assert_as_on_cpu(train, torch.randn(3, requires_grad=True))
