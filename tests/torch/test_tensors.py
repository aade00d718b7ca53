"""Views, aliasing, promotion, strides, storages and saving, all against the CPU device."""

import copy
import io
import itertools
import pickle
import random

import numpy
import pytest
import torch
import torch_frit
from helpers import assert_as_on_cpu

DTYPES = [torch.bool, torch.uint8, torch.int8, torch.int32, torch.int64]
DTYPES += [torch.float16, torch.bfloat16, torch.float32, torch.float64]

VIEWS = [
    lambda x: x,
    lambda x: x.T,
    lambda x: x.view(-1).view(4, 4),
    lambda x: x[1].expand(4, 4),
    lambda x: x.view(-1)[2:9].unfold(0, 4, 1),
]
PARTS = [lambda x: x, lambda x: x.T, lambda x: x[1:3], lambda x: x[:, ::2], lambda x: x.diagonal()]
UPDATES = [
    lambda x, y: x.add_(y, alpha=2),
    lambda x, y: x.copy_(y),
    lambda x, y: torch.maximum(y, -y, out=x),
    lambda x, y: x.masked_fill_(y > 0, 3),
    lambda x, _: x.neg_(),
    lambda x, _: x.fill_(1),
]


@pytest.mark.parametrize("seed", range(5))
def test_random_programs_of_views_and_writes(seed):
    def program(*tensors):
        choices = random.Random(seed)
        snapshots = []
        for _ in range(25):
            target, source = choices.sample(tensors, 2)
            part = choices.choice(PARTS)
            choices.choice(UPDATES)(part(target), part(choices.choice(VIEWS)(source)))
            snapshots.append(part(target) + 0)
        return tensors, snapshots

    assert_as_on_cpu(program, *torch.randint(-4, 5, (3, 4, 4)).float(), tolerance=0)


def test_results_never_alias_their_inputs():
    def program(x):
        results = [
            x.clone(),
            x**1,
            x.flip([]),
            torch.cat([x]),
            x.sum(0),
            x.roll(0),
            x.repeat(1, 1),
            x.round(),
        ]
        x.zero_()
        return results

    assert_as_on_cpu(program, torch.randn(1, 3))
    assert_as_on_cpu(program, torch.arange(3)[None])


@pytest.mark.parametrize("left", DTYPES)
def test_promotion(left):
    def program(x):
        others = [x.to(dtype) for dtype in DTYPES]
        others += [other[1] for other in others] + [True, 3, 2.5]
        x = x.to(left)
        return [(x + y, x / y, x < y, torch.where(x > 1, x, y)) for y in others]

    assert_as_on_cpu(program, torch.tensor([1.0, 2.0, 4.0]), tolerance=1e-6)


def test_the_default_dtype_counts():
    torch.set_default_dtype(torch.float64)
    try:
        assert_as_on_cpu(lambda x: (x / 3, x * 0.1, x.sqrt()), torch.arange(4), tolerance=1e-15)
    finally:
        torch.set_default_dtype(torch.float32)


def test_results_have_the_strides_of_the_cpu():
    def program(image, weight):
        turned = image.permute(2, 0, 3, 1)
        last = image.contiguous(memory_format=torch.channels_last)
        convolved = torch.nn.functional.conv2d(last, weight)
        pooled = torch.nn.functional.max_pool2d(last, 2)
        return (
            turned * 2,
            turned.clone(),
            turned.half(),
            turned.sum(0),
            last + image,
            image + last,
            convolved,
            pooled,
        )

    assert_as_on_cpu(program, torch.randn(2, 3, 4, 6), torch.randn(5, 3, 2, 2), strides=True)


def test_out_is_resized_and_cast():
    def program(x):
        wide, grown = x.new_zeros(2, 3, dtype=torch.float64), x.new_empty(0)
        assert torch.add(x, 1, out=wide) is wide
        assert torch.mm(x, x.T, out=grown) is grown
        return wide, grown, torch.cumsum(x, 1, out=x)

    assert_as_on_cpu(program, torch.randn(2, 3))


def test_storages_resize_and_are_shared():
    def program(x):
        view = x[1:]
        x.resize_(8)[4:] = 7
        view.mul_(2)
        other = x.new_empty(0).set_(x.untyped_storage(), 2, (2, 2), (1, 2))
        other += 1
        return x, view, other, x.view(torch.int32), view.data_ptr() - x.data_ptr(), view._base is x

    assert_as_on_cpu(program, torch.arange(4.0))


def test_a_module_keeps_its_parameters_as_it_moves():
    model = torch.nn.Sequential(torch.nn.Embedding(5, 3), torch.nn.Linear(3, 5, bias=False))
    weight = model[1].weight = model[0].weight
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    for device in ("cpu", "frit", "cpu"):
        model.to(device).zero_grad(set_to_none=False)
        assert model[0].weight is model[1].weight is weight
        before = weight.detach().clone()
        model(torch.arange(2, device=device)).sum().backward()
        optimizer.step()
        assert weight.device.type == weight.grad.device.type == device
        torch.testing.assert_close(weight, before - weight.grad)


def test_a_slice_of_a_storage_aliases_it():
    x = torch.arange(4, dtype=torch.uint8, device="frit")
    x.untyped_storage()[1:3].fill_(9)
    assert x.tolist() == [0, 9, 9, 3]


def test_every_pair_of_layouts_crosses_to_and_from_the_host():
    source = torch.arange(16.0).view(4, 4)
    for view, part in itertools.product(VIEWS, PARTS):
        assert torch.equal(part(view(source.frit())).cpu(), part(view(source)))
        on_host, on_device = torch.zeros(4, 4, dtype=torch.int32), torch.zeros(4, 4, dtype=torch.int32).frit()
        for target in (on_host, on_device):
            part(target).copy_(part(view(source)))
        assert torch.equal(on_device.cpu(), on_host)


def test_an_upload_is_a_snapshot():
    source = torch.ones(3)
    uploaded = source.to("frit", non_blocking=True)
    source.zero_()
    assert uploaded.tolist() == [1, 1, 1]


def test_printing():
    x = torch.tensor([1.5, -2.0])
    assert repr(x.frit()) == repr(x)[:-1] + ", device='frit:0')"


def saved_and_loaded(value, **options):
    file = io.BytesIO()
    torch.save(value, file)
    file.seek(0)
    return torch.load(file, **options)


@pytest.mark.parametrize("duplicate", [saved_and_loaded, copy.deepcopy])
def test_a_duplicate_keeps_views_together(duplicate):
    x = torch.arange(6.0, device="frit") * 2
    whole, part = duplicate((x, x[2:]))
    part.zero_()
    assert (whole.device, whole.tolist()) == (x.device, [0, 2, 0, 0, 0, 0])
    assert x.tolist() == [0, 2, 4, 6, 8, 10]


def test_a_file_moves_between_devices():
    model = torch.nn.BatchNorm1d(3)
    on_device = saved_and_loaded(model.state_dict(), map_location="frit")
    assert all(value.is_frit for value in on_device.values())
    back = saved_and_loaded(pickle.loads(pickle.dumps(on_device)), map_location="cpu")
    torch.testing.assert_close(back, model.state_dict())


def test_dlpack_shares_memory_both_ways():
    x = (torch.arange(6.0, device="frit") + 1).view(2, 3).T
    lent = torch.from_dlpack(torch_frit.to_dlpack(x))
    adopted = torch_frit.from_dlpack(lent)
    assert adopted.is_frit
    assert adopted.stride() == lent.stride() == x.stride()
    x.mul_(2)
    torch.frit.synchronize()
    adopted.add_(1)
    torch.frit.synchronize()
    assert x.tolist() == lent.tolist() == [[3, 9], [5, 11], [7, 13]]
    del x, adopted
    assert lent.sum() == 48


@pytest.mark.skipif(not torch.frit.get_device_name().startswith("cpu"), reason="NumPy needs host memory")
def test_dlpack_with_numpy():
    array = numpy.arange(4.0)
    tensor = torch_frit.from_dlpack(array).mul_(2)
    assert numpy.from_dlpack(tensor).ctypes.data == array.ctypes.data
    assert array.tolist() == [0, 2, 4, 6]
