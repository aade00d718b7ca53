"""Streams, events, and explicit graphs."""

import pytest
import torch
from helpers import assert_as_on_cpu, backlog, growth_of_counters
from networks import ConvolutionalNet, train_step

needs_graphs = pytest.mark.skipif(not hasattr(torch.accelerator, "Graph"), reason="this torch has no graphs")


def test_streams_are_distinct_and_share_tensors():
    own, first, second = torch.frit.current_stream(), torch.Stream(), torch.frit.Stream(priority=-1)
    assert len({own, first, second}) == 3
    x = torch.randn(64)
    there = x.frit().requires_grad_()
    with torch.frit.stream(first):
        assert (torch.frit.current_stream(), torch.frit.default_stream()) == (first, own)
        y = there.sin()
        with second:
            z = y * y
    assert torch.frit.current_stream() == own
    z.sum().backward()
    torch.testing.assert_close(there.grad.cpu(), (2 * x).sin())


def test_a_stream_waits_for_its_own_work_alone():
    side = torch.Stream()
    with side:
        queued = torch.ones(8, device="frit") * 2
    before = torch.frit.stats()["kernels_launched"]
    torch.frit.current_stream().synchronize()
    assert torch.frit.stats()["kernels_launched"] == before
    side.synchronize()
    assert torch.frit.stats()["kernels_launched"] == before + 1
    assert queued.sum().item() == 16


def test_synchronize_reports_the_failure_of_a_side_stream():
    x = torch.arange(4.0, device="frit")
    with torch.Stream():
        failed = x[(x * 3).long()]
    with pytest.raises(RuntimeError, match="out of range"):
        torch.frit.synchronize()
    del failed


def test_polling_ends():
    stream = torch.frit.current_stream()
    for poll in (lambda: stream.query, lambda: stream.record_event().query):
        result = backlog()
        is_done = poll()
        assert not is_done()
        while not is_done():
            pass
        before = torch.frit.stats()["kernels_launched"]
        assert result.item() == 1
        assert torch.frit.stats()["kernels_launched"] - before <= 1
    stream.synchronize()
    assert stream.query()


def test_events_time_the_work_between_them_and_what_their_stream_awaits():
    start, middle, end = (torch.Event(enable_timing=True) for _ in range(3))
    side = torch.Stream()
    start.record()
    with side:
        result = backlog()
        middle.record()
    torch.frit.current_stream().wait_stream(side)
    end.record()
    assert start.elapsed_time(end) >= start.elapsed_time(middle) > 0
    assert result.item() == 1


@needs_graphs
def test_a_graph_replays_on_new_values():
    x, graph = torch.zeros(8, device="frit"), torch.accelerator.Graph()
    with torch.Stream(), graph:
        assert torch.frit.is_current_stream_capturing()
        x += 1
        y = x.exp()
    assert not torch.frit.is_current_stream_capturing()
    assert x.sum().item() == 0
    for _ in range(2):
        values = torch.randn(8)
        x.copy_(values)
        graph.replay()
        torch.testing.assert_close(y.cpu(), (values + 1).exp())


@needs_graphs
def test_a_whole_training_step_is_captured():
    model = ConvolutionalNet()
    batches = [model.batch(4) for _ in range(4)]

    def train(model, batches):
        optimizer = torch.optim.AdamW(model.parameters(), 0.01, capturable=batches[0][0].is_frit)
        losses = [train_step(model, optimizer, *batches[0])]
        if not losses[0].is_frit:
            return losses + [train_step(model, optimizer, *batch) for batch in batches[1:]]
        graph, inputs = torch.frit.Graph(), [x.clone() for x in batches[0]]
        with torch.frit.graph(graph):
            loss = train_step(model, optimizer, *inputs)
        for batch in batches[1:]:
            torch._foreach_copy_(inputs, batch)
            graph.replay()
            losses.append(loss.clone())
        return losses

    assert_as_on_cpu(train, model, batches, tolerance=1e-3)


@needs_graphs
def test_graphs_of_one_pool_share_their_scratch():
    x = torch.randn(512, 512).frit()

    def memory_of_three(pool):
        torch.frit.synchronize()
        before, graphs, results = torch.frit.memory_allocated(), [torch.frit.Graph() for _ in range(3)], []
        for graph in graphs:
            with torch.frit.graph(graph, pool):
                results.append(((x @ x).sin().t() @ x).sum())
            graph.replay()
        assert results[0].item() == results[2].item()
        return torch.frit.memory_allocated() - before, {graph.pool() for graph in graphs}

    pool = torch.frit.graph_pool_handle()
    (apart, own_pools), (together, pools) = memory_of_three(None), memory_of_three(pool)
    assert (len(own_pools), pools) == (3, {pool})
    assert together < apart / 2


@needs_graphs
def test_a_failed_capture_runs_nothing_and_can_be_tried_again():
    x, graph = torch.zeros(2, device="frit"), torch.frit.Graph()
    with pytest.raises(RuntimeError, match="being captured"), torch.frit.graph(graph):
        x.add_(1).tolist()
    with pytest.raises(RuntimeError, match="has not been captured"):
        graph.replay()
    with torch.frit.graph(graph):
        x += torch.rand(2, device="frit")
    torch.manual_seed(3)
    graph.replay()
    torch.manual_seed(3)
    assert torch.equal(x, torch.rand(2, device="frit"))


def test_the_policy_captures_only_the_modules_that_it_names():
    x = torch.randn(16, 16).frit()

    def replays_in(name):
        def step():
            with torch.frit.module_scope(name):
                return ((x @ x).tanh().t() @ x).sum(0).cpu()

        return growth_of_counters(lambda: [step() for _ in range(6)])["graph_replays"]

    before = torch.frit.graph_config()
    try:
        torch.frit.set_graph_config(modules="attn, other")
        assert torch.frit.graph_config() == before | {"modules": ["attn", "other"]}
        assert replays_in("mlp") == 0 < replays_in("attn")
        torch.frit.set_graph_config("none")
        assert replays_in("attn") == 0
        with pytest.raises(ValueError, match="no graph mode 'all'"):
            torch.frit.set_graph_config("all")
    finally:
        torch.frit.set_graph_config(**before)
