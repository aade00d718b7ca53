"""However PyTorch changes a weight, the next product sees it, though the old value had been packed."""

import pytest
import torch
import torch_frit
from helpers import assert_as_on_cpu, run_python
from torch import nn


def network():
    return nn.Sequential(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.Flatten(), nn.Linear(32 * 25, 48))


def optimiser_step(model, x):
    model(x).square().mean().backward()
    torch.optim.SGD(model.parameters(), lr=1).step()


def load_state_dict(model, x):
    model.load_state_dict({name: value.cpu().flip(0) for name, value in model.state_dict().items()})


def write_through_a_view(model, x):
    for weight in model.parameters():
        weight.data.flatten()[::3] *= -2


def replace_data(model, x):
    for weight in model.parameters():
        weight.data = weight.data * -2


def write_through_dlpack(model, x):
    for weight in model.parameters():
        memory = weight.detach()
        if x.device.type == "frit":
            memory = torch.from_dlpack(torch_frit.to_dlpack(memory))
        warm_up(model, x)
        memory *= -2


@torch.no_grad()
def warm_up(model, x):
    return [model(x).cpu() for _ in range(4)][-1]


@pytest.mark.parametrize(
    "change", [optimiser_step, load_state_dict, write_through_a_view, replace_data, write_through_dlpack]
)
def test_a_packed_weight_is_never_stale(change):
    def run(model, x):
        before = warm_up(model, x)
        change(model, x)
        after = model(x).detach()
        assert not torch.allclose(after.cpu(), before, atol=0.01)
        return after

    assert_as_on_cpu(run, network(), torch.randn(3, 16, 5, 5), tolerance=1e-4)


@pytest.mark.parametrize("setting", ["on", "off"])
def test_packing_takes_one_copy_of_the_weights(setting):
    program = """
        import torch, torch_frit, test_weights
        model, x = test_weights.network().to("frit"), torch.ones(3, 16, 5, 5).to("frit")
        torch.frit.synchronize()
        before = torch.frit.memory_allocated()
        test_weights.warm_up(model, x)
        packed = torch.frit.memory_allocated()
        copy = [each.detach().clone() for each in model.parameters() if each.dim() > 1]
        torch.frit.synchronize()
        print((packed - before) / (torch.frit.memory_allocated() - packed))
    """
    copies = float(run_python(program, FRIT_PACK_WEIGHTS=setting, FRIT_BACKEND="cpu"))
    assert copies == pytest.approx(1 if setting == "on" else 0, abs=0.01)
