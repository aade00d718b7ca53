"""What each process of test_distributed.py does: `ranks.py PART...`."""

import copy
import os
import sys
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
import torch_frit  # noqa: F401
from networks import Transformer, train_step
from torch.distributed.fsdp import fully_shard
from torch.nn.parallel import DistributedDataParallel

RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def run_collectives(device, group):
    """Returns all that this rank has after each of them."""

    def own(*shape, dtype=torch.float32):
        values = torch.randint(1, 9, shape, generator=torch.Generator().manual_seed(RANK))
        return values.to(dtype).to(device)

    def blanks(*sizes):
        return [torch.zeros(size, device=device) for size in sizes]

    results = []
    ops = dist.ReduceOp
    for op, dtype in [
        *((op, torch.float32) for op in (ops.SUM, ops.PRODUCT, ops.MIN, ops.MAX)),
        *((op, torch.int64) for op in (ops.SUM, ops.BAND, ops.BOR, ops.BXOR)),
        (ops.SUM, torch.bfloat16),
        (ops.SUM, torch.complex64),
    ]:
        results.append(own(3, 2, dtype=dtype))
        dist.all_reduce(results[-1], op, group)
    work = dist.all_reduce(x := own(300_000), group=group, async_op=True)
    work.wait(timedelta(seconds=60))
    assert work.is_completed()
    results += [x, work.get_future().then(lambda done: done.value()[0] * 2).wait()]

    dist.broadcast(x := own(4), 1, group)
    dist.reduce(y := own(4), 1, group=group)
    dist.all_gather(parts := blanks(*[3] * SIZE), own(3), group)
    dist.all_gather_into_tensor(whole := blanks(3 * SIZE)[0], own(3), group)
    dist.reduce_scatter_tensor(part := blanks(2)[0], own(2 * SIZE), group=group)
    dist.reduce_scatter(listed := blanks(2)[0], list(own(SIZE, 2)), group=group)
    results += [x, y if RANK == 1 else None, parts, whole, part, listed]

    dist.all_to_all_single(even := blanks(2 * SIZE)[0], own(2 * SIZE), group=group)
    sizes = list(range(1, SIZE + 1))
    dist.all_to_all_single(
        uneven := blanks(SIZE * sizes[RANK])[0], own(sum(sizes)), [sizes[RANK]] * SIZE, sizes, group
    )
    dist.gather(own(2), gathered := blanks(*[2] * SIZE) if RANK == 0 else None, 0, group)
    dist.scatter(scattered := blanks(2)[0], list(own(SIZE, 2)) if RANK == 1 else None, 1, group)
    works = [
        dist.isend(own(5), (RANK + 1) % SIZE, group),
        dist.irecv(message := blanks(5)[0], (RANK - 1) % SIZE, group),
    ]
    for work in works:
        work.wait()
    dist.all_gather_object(objects := [None] * SIZE, {"rank": RANK}, group)
    dist.barrier(group)
    return [*results, even, uneven, gathered, scattered, message, objects]


def collectives():
    expected = run_collectives("cpu", dist.new_group(backend="gloo"))
    torch.testing.assert_close(run_collectives("frit", None), expected, check_device=False)
    torch.testing.assert_close(run_collectives("cpu", None), expected)

    x = torch.full((2, 2), RANK + 1.0, device="frit")
    dist.all_reduce(x[:, 1], dist.ReduceOp.AVG, dist.new_group())
    assert x.tolist() == [[RANK + 1, (SIZE + 1) / 2]] * 2
    with pytest.raises(RuntimeError, match=f"5 elements is not {SIZE} parts of 2"):
        dist.all_gather_into_tensor(torch.zeros(5, device="frit"), x[0])


def reaches_the_weights_of_one_process(wrap):
    torch.manual_seed(0)
    model = Transformer()
    batches = [model.batch(2 * SIZE) for _ in range(3)]
    there = copy.deepcopy(model).to("frit")
    for network, share in [(model, lambda x: x), (wrap(there), lambda x: x.chunk(SIZE)[RANK].to("frit"))]:
        optimizer = torch.optim.SGD(network.parameters(), 0.1, momentum=0.9)
        for batch in batches:
            train_step(network, optimizer, *map(share, batch))
    weights = [getattr(each, "full_tensor", each.detach)().cpu() for each in there.parameters()]
    torch.testing.assert_close(weights, list(model.parameters()), atol=1e-5, rtol=1e-4)


def ddp():
    reaches_the_weights_of_one_process(lambda model: DistributedDataParallel(model, bucket_cap_mb=0.05))
    reaches_the_weights_of_one_process(
        lambda model: DistributedDataParallel(
            model, [RANK], gradient_as_bucket_view=True, find_unused_parameters=True
        )
    )


def sharded():
    def shard(model):
        for layer in model.layers.layers:
            fully_shard(layer)
        return fully_shard(model)

    reaches_the_weights_of_one_process(shard)


def death():
    x = torch.ones(4, device="frit")
    dist.all_reduce(x)
    assert x.sum().item() == 4 * SIZE
    dist.barrier()
    if RANK == 1:
        os._exit(0)  # With another status, the launcher would end the others.
    with pytest.raises(RuntimeError, match=r"all_reduce in the group.*the transport failed"):
        dist.all_reduce(x)
        x.sum().item()


if __name__ == "__main__":
    torch.accelerator.set_device_index(int(os.environ["LOCAL_RANK"]) % torch.frit.device_count())
    dist.init_process_group()
    for name in sys.argv[1:]:
        globals()[name]()
        assert not torch.frit.fallback_counts()
        print(f"{name} passed on rank {RANK}\n", end="", flush=True)
    dist.destroy_process_group()
