"""Running out of memory, and the rest of `torch.accelerator` and `torch.cuda` that applies."""

import contextlib
import gc

import pytest
import torch
from torch import nn

MEBIBYTE = 1 << 20


@contextlib.contextmanager
def room_for(mebibytes):
    gc.collect()
    torch.frit.synchronize()
    limit = torch.frit.memory_allocated() + mebibytes * MEBIBYTE
    torch.frit.set_per_process_memory_fraction(limit / torch.frit.memory_stats()["bytes_reservable_limit"])
    try:
        yield
    finally:
        torch.frit.set_per_process_memory_fraction(1)


def large():
    return torch.ones(8 * MEBIBYTE, device="frit")


@pytest.mark.parametrize(
    "call",
    [
        lambda: torch.ones(8 * MEBIBYTE).frit(),
        lambda: large().cpu(),
        lambda: (x := large())[x[0].long()].item(),
        lambda: (large(), torch.frit.synchronize()),
        lambda: (large(), torch.frit.current_stream().synchronize()),
        lambda: large().__dlpack__(),
        lambda: torch.special.bessel_j1(large()),
    ],
)
def test_every_wait_raises_torchs_error(call):
    with room_for(4), pytest.raises(torch.OutOfMemoryError, match="cannot allocate 33554432 bytes"):
        call()


@pytest.mark.parametrize("has_closure", [False, True])
def test_a_backward_pass_without_room_leaves_the_weights_whole(has_closure):
    model = nn.Embedding(MEBIBYTE, 8).frit()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    expected = model.weight[:4].cpu()

    def closure():
        model(torch.arange(4).frit()).sum().backward()

    with room_for(4), pytest.raises(torch.OutOfMemoryError):
        optimizer.step(closure=closure) if has_closure else (closure(), optimizer.step())
    assert torch.equal(model.weight[:4].cpu(), expected)
    closure()
    optimizer.step()
    torch.testing.assert_close(model.weight[:4].cpu(), expected - 0.1)


def test_a_batch_size_finder_finds_one():
    accelerate = pytest.importorskip("accelerate")

    @accelerate.find_executable_batch_size(starting_batch_size=32)
    def run(batch_size):
        torch.ones(batch_size, MEBIBYTE // 4, device="frit").cumsum(0).cpu()
        return batch_size

    with room_for(16):
        assert 4 <= run() <= 16


def test_peaks_and_totals_can_be_reset():
    torch.frit.synchronize()
    large().cpu()
    torch.frit.reset_peak_memory_stats()
    held = torch.frit.memory_allocated()
    assert torch.frit.max_memory_allocated() == torch.accelerator.max_memory_allocated() == held
    torch.accelerator.reset_accumulated_memory_stats()
    x = large()
    torch.frit.synchronize()
    assert torch.frit.max_memory_allocated() == held + x.nbytes
    assert torch.accelerator.memory_stats()["allocation.all.allocated"] == 1
    assert torch.frit.max_memory_reserved() >= torch.frit.memory_reserved() >= x.nbytes
    free, total = torch.frit.mem_get_info()
    assert (free, total) == torch.accelerator.get_memory_info() == (total - held - x.nbytes, total)
    assert f"{held + x.nbytes:,}" in torch.frit.memory_summary()


def test_the_device_describes_itself():
    properties = torch.frit.get_device_properties("frit:0")
    assert properties.total_memory >= torch.frit.mem_get_info()[1]
    assert properties.name
    assert properties.multi_processor_count >= 1
    assert torch.frit.is_bf16_supported()
    assert torch.frit.is_tf32_supported() == properties.architecture.startswith(("sm_8", "sm_9", "sm_1"))


@pytest.mark.skipif(torch.__version__ < "2.16", reason="this torch has less of them")
def test_the_newest_of_torch_accelerator():
    assert {torch.bfloat16, torch.complex64} <= torch.accelerator.get_device_capability()["supported_dtypes"]
    torch.accelerator.empty_host_cache()
    torch.frit.manual_seed(7)
    assert torch.accelerator.random.initial_seed() == 7
    assert torch.equal(torch.accelerator.random.get_rng_state_all()[0], torch.frit.get_rng_state())


def test_all_generators_are_saved_and_restored():
    torch.frit.seed_all()
    states = torch.frit.get_rng_state_all()
    first = torch.rand(4, device="frit")
    torch.frit.set_rng_state_all(states)
    assert len(states) == torch.frit.device_count()
    assert torch.equal(torch.rand(4, device="frit"), first)
