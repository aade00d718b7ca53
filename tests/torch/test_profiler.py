"""`torch.profiler`, `explain`, `timeit`, and running each op at its call."""

import json
import time

import pytest
import torch
from helpers import growth_of_counters, run_python
from torch import nn
from torch.profiler import ProfilerActivity, profile, schedule

needs_plug_in = pytest.mark.skipif(
    torch.__version__ < "2.16", reason="this torch's profiler takes no plug-in"
)


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = nn.Sequential(nn.Linear(64, 64), nn.GELU())

    def forward(self, x):
        return self.block(x).softmax(0)


def kernels_of(run, tmp_path):
    run.export_chrome_trace(str(tmp_path / "trace.json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    return [event for event in events if event.get("cat") == "kernel"]


@needs_plug_in
def test_kernels_have_times_ops_and_modules(tmp_path):
    model, x = Network(), torch.randn(32, 64)
    expected, model, x = model(x), model.frit(), x.frit()
    with profile() as run, torch.frit.module_scope('a "scope"\\'):
        y = model(x)
        y.sum().backward()
        outside = x * 2
    torch.testing.assert_close((y.cpu(), outside.cpu()), (expected, x.cpu() * 2))

    kernels = kernels_of(run, tmp_path)
    assert all(kernel["dur"] > 0 for kernel in kernels)
    for op, module in [("aten::addmm", "Network.block.0"), ("aten::gelu", "Network.block.1")]:
        sources = next(kernel["args"] for kernel in kernels if op in kernel["name"])
        assert op in sources["ops"].split(", ")
        assert module in sources["modules"].split(", ")
    times = {event.key: event.self_device_time_total for event in run.key_averages()}
    assert times["aten::addmm"] > 0
    assert times["aten::mm"] > 0, "the backward pass has its own"
    assert "aten::addmm" in run.key_averages().table(sort_by="self_device_time_total")


@needs_plug_in
def test_a_schedule_and_a_compiled_model(tmp_path):
    model, x = torch.compile(Network().frit()), torch.randn(32, 64).frit()
    with torch.no_grad(), profile(schedule=schedule(wait=1, warmup=1, active=2, repeat=1)) as run:
        for _ in range(6):
            model(x).cpu()
            run.step()
    products = [
        kernel for kernel in kernels_of(run, tmp_path) if "contraction: aten::addmm" in kernel["name"]
    ]
    assert [kernel["args"]["modules"].split(", ")[0] for kernel in products] == ["self.block.0"] * 2


@needs_plug_in
def test_a_profile_of_the_cpu_alone_leaves_the_device_be(tmp_path):
    with profile(activities=[ProfilerActivity.CPU]) as run:
        assert torch.ones(2, device="frit").sum().item() == 2
    assert not kernels_of(run, tmp_path)


def test_explain_names_modules_and_ops():
    model, x = Network().frit(), torch.randn(32, 64).frit()
    explanation = torch.frit.explain(model, x)
    assert "Network.block.0/aten::addmm" in str(explanation)
    assert "fusion stops here" in explanation.dot
    torch.testing.assert_close(explanation.result, model(x))
    with pytest.raises(ZeroDivisionError):
        torch.frit.explain(lambda: 1 / 0)
    assert growth_of_counters(lambda: [model(x).cpu() for _ in range(6)])["graph_replays"] > 0


def test_timeit_runs_what_a_bare_loop_drops():
    y = torch.randn(64, 64).frit()
    assert growth_of_counters(lambda: [(y @ y).shape for _ in range(7)])["kernels_launched"] == 0
    timed = growth_of_counters(lambda: torch.frit.timeit(lambda: y @ y, warmup=2, number=5, seconds=0))
    assert timed["kernels_launched"] >= 7
    assert torch.frit.timeit(lambda: time.sleep(0.01), warmup=0, number=1, seconds=0) >= 0.01


def test_blocking_launches_fail_at_the_line_of_the_op():
    program = """
        import traceback, torch, torch_frit
        x = torch.arange(4.0, device="frit")
        try:
            y = x[(x * 3).long()]
            y = y + 1
        except RuntimeError as error:
            print(traceback.extract_tb(error.__traceback__)[0].lineno, error)
        print(x.sum().item())
    """
    failure, total = run_python(program, FRIT_LAUNCH_BLOCKING="1").splitlines()
    assert failure.startswith("5 index")
    assert "out of range" in failure
    assert total == "6.0"
