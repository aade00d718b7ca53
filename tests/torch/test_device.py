"""`torch.frit`, the fallback, errors, and the life of the process."""

import warnings

import pytest
import torch
import torch_frit
from helpers import assert_as_on_cpu, run_python


def test_the_device_is_registered():
    assert torch.frit.is_available()
    assert torch.frit.device_count() >= 1
    assert torch.ones(2, device="frit").device == torch.device("frit:0")
    assert torch.ones(2).frit().is_frit
    with pytest.raises(RuntimeError, match="there is no frit:99"):
        torch.ones(2, device="frit:99")


def test_every_lowering_names_an_op():
    assert torch_frit.library.unknown_ops == []


def test_ops_are_queued_and_fused():
    x = torch.randn(1000).to("frit")
    torch.frit.synchronize()
    before = torch.frit.stats()
    y = torch.softmax((x * 2 + 1).sin().view(10, 100), -1)
    assert torch.frit.stats() == before
    torch.frit.synchronize()
    assert torch.frit.stats()["kernels_launched"] == before["kernels_launched"] + 1
    torch.testing.assert_close(y.sum(-1).cpu(), torch.ones(10))


def test_backward_fuses_with_forward():
    x = torch.randn(1000).to("frit").requires_grad_()
    torch.frit.synchronize()
    before = torch.frit.stats()["kernels_launched"]
    (x.sin() * x.exp()).sum().backward()
    torch.frit.synchronize()
    assert torch.frit.stats()["kernels_launched"] == before + 1


def test_memory_is_counted_and_returned():
    torch.frit.synchronize()
    before = torch.frit.memory_allocated()
    x = torch.ones(1 << 20, device="frit")
    torch.frit.synchronize()
    assert torch.frit.memory_stats()["bytes_in_use"] == before + x.nbytes
    assert torch.accelerator.memory_allocated() == before + x.nbytes
    del x
    torch.accelerator.empty_cache()
    assert torch.frit.memory_allocated() == before
    assert torch.frit.memory_stats()["pool_bytes"] == 0


@pytest.mark.falls_back
def test_a_fallback_is_right_counted_and_logged_once():
    before = torch.frit.stats()["fallbacks"]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(3):
            assert_as_on_cpu(torch.special.airy_ai, torch.randn(5))
    assert torch.frit.stats()["fallbacks"] == before + 3
    assert ["special_airy_ai" in str(warning.message) for warning in caught] == [True]


@pytest.mark.falls_back
@pytest.mark.filterwarnings("ignore:frit")
def test_a_fallback_writes_through_views_and_has_a_gradient():
    def program(x, matrix):
        x[1, ::2].i0_()
        torch.linalg.inv(matrix).sum().backward()
        return x, matrix.grad, torch.fft.rfft(x).conj() * 2

    assert_as_on_cpu(program, torch.randn(3, 6), (torch.randn(3, 3) + 4 * torch.eye(3)).requires_grad_())


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x + x[:, :2],
        lambda x: x @ x,
        lambda x: x.sum(5),
        lambda x: x.long().add_(0.5),
        lambda x: x[:1].add_(x * 2),
        lambda x: x.byte().fill_(300),
        lambda x: x.half().masked_fill(x > 0, -1e9),
        lambda x: x[:1].expand(2, 3).mul_(2),
        lambda x: x[:0].max(),
        lambda x: x.gather(0, x),
        lambda x: x.topk(9),
        lambda x: x & x,
        lambda x: (x > 0) - (x > 0),
        lambda x: torch.cat([x, x.T]),
        lambda x: torch.nn.functional.conv1d(x[None], x[None].double()),
    ],
)
def test_a_bad_call_gets_the_error_of_the_cpu(call):
    with pytest.raises(Exception) as expected:
        call(torch.ones(2, 3))
    with pytest.raises(expected.type) as actual:
        call(torch.ones(2, 3, device="frit"))
    assert str(actual.value) == str(expected.value)


def test_devices_do_not_mix():
    x = torch.ones(3, device="frit")
    with pytest.raises(RuntimeError, match="same device"):
        x + torch.ones(3)
    assert (x + torch.tensor(2.0))[torch.tensor([0, 2])].tolist() == [3, 3]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_loader_forks_workers_and_pins():
    assert torch.ones(1, device="frit").item() == 1
    loader = torch.utils.data.DataLoader(torch.arange(8.0), batch_size=4, num_workers=1, pin_memory=True)
    batches = list(loader)
    assert all(batch.is_pinned() for batch in batches)
    assert sum(batch.to("frit", non_blocking=True).sum() for batch in batches).item() == 28


def test_the_backend_can_be_chosen_and_work_left_at_exit():
    program = """
        import torch, torch_frit
        x = torch.ones(9, device="frit", requires_grad=True)
        x.exp().sum().backward()
        print(torch.frit.get_device_name())
    """
    assert run_python(program, FRIT_BACKEND="cpu") == "cpu:0\n"


def test_an_unknown_backend_is_named():
    program = """
        import torch, torch_frit
        assert not torch.frit.is_available()
        try:
            torch.ones(1, device="frit")
        except RuntimeError as error:
            print(error)
    """
    message = run_python(program, FRIT_BACKEND="abacus")
    assert "FRIT_BACKEND" in message
    assert "abacus" in message
