"""PyTorch on the simulated GPU."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch_frit  # noqa: F401
from torch.nn import functional

ROOT = Path(__file__).parents[2]
PTX = Path(os.environ["FRIT_PTX_CACHE"])


def run_on(device, function, inputs):
    """The result and the gradients. On the CPU they are in f32."""
    leaves = [(x.float() if device == "cpu" else x).to(device, copy=True).requires_grad_() for x in inputs]
    y = function(*leaves)
    gradient = torch.arange(y.numel()).remainder(7).sub(3).reshape(y.shape).to(device, y.dtype)
    return [x.detach().cpu().float() for x in (y, *torch.autograd.grad(y, leaves, gradient))]


def check_values(function, inputs, tolerance):
    for actual, expected in zip(
        run_on("frit", function, inputs), run_on("cpu", function, inputs), strict=True
    ):
        assert (actual - expected).norm() <= tolerance * expected.norm()


def check_products(function, inputs, tolerance, instruction):
    """Each product that is compiled for it must have the instruction, or with None have no `mma`."""
    before = set(PTX.glob("*.ptx"))
    check_values(function, inputs, tolerance)
    texts = [file.read_text() for file in set(PTX.glob("*.ptx")) - before]
    products = [text for text in texts if "frit_contraction" in text or "frit_chain" in text]
    assert len(products) >= 2
    assert all(instruction in text if instruction else "mma" not in text for text in products)


CASES = {
    "linear": (functional.linear, [(2, 20, 48), (40, 48), (40,)]),
    "convolution": (lambda *x: functional.conv2d(*x, padding=1), [(2, 8, 9, 9), (12, 8, 3, 3), (12,)]),
    "attention": (
        lambda *x: functional.scaled_dot_product_attention(*x, is_causal=True),
        [(1, 2, 136, 32)] * 3,
    ),
}


def inputs_of(case, dtype):
    torch.manual_seed(0)
    return [torch.randn(shape).to(dtype) for shape in CASES[case][1]]


@pytest.mark.parametrize(
    ("case", "dtype"),
    [("linear", torch.float16), ("convolution", torch.bfloat16), ("attention", torch.bfloat16)],
)
def test_halves_run_on_tensor_cores_forward_and_backward(case, dtype):
    name = "bf16" if dtype == torch.bfloat16 else "f16"
    check_products(
        CASES[case][0], inputs_of(case, dtype), torch.finfo(dtype).eps, f"m16n8k16.row.col.f32.{name}"
    )


def test_tf32_follows_torchs_switches(request):
    function, inputs = CASES["convolution"][0], inputs_of("convolution", torch.float32)
    check_products(function, inputs, 1e-6, None)
    request.addfinalizer(lambda: torch.set_float32_matmul_precision("highest"))
    torch.set_float32_matmul_precision("high")
    check_products(function, inputs, 1e-3, "tf32")
    check_products(CASES["linear"][0], inputs_of("linear", torch.float32), 1e-3, "tf32")
    with torch.backends.cudnn.flags(allow_tf32=False):
        check_values(function, inputs, 1e-6)


def test_pinned_memory_is_kept_until_it_is_copied_and_a_tensor_crosses_between_cards():
    batches = [
        torch.full((1000,), float(i)).pin_memory()[10:].to("frit:0", non_blocking=True) for i in range(20)
    ]
    assert sum(batch.to("frit:1", torch.float64) for batch in batches).tolist() == [190] * 990


def test_a_training_step_waits_once_and_launches_each_window_once():
    command = [
        sys.executable,
        ROOT / "bench/survey.py",
        "gpt_train",
        "--simulator",
        os.environ["FRIT_SIMULATOR"],
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("gpt_train") == 2


def test_a_compiled_step_is_captured_on_a_stream_and_explained():
    def rotate(x, angles):
        return torch.view_as_real(torch.view_as_complex(x) * torch.polar(angles.exp(), angles))

    x, angles = torch.randn(6, 2), torch.randn(6)
    compiled, inputs = torch.compile(rotate), [torch.zeros(6, 2).frit(), angles.frit()]
    compiled(*inputs)
    graph, start, end = torch.frit.Graph(), torch.Event(enable_timing=True), torch.Event(enable_timing=True)
    with torch.frit.graph(graph, stream=torch.Stream()):
        y = compiled(*inputs)
    inputs[0].copy_(x)
    start.record()
    graph.replay()
    end.record()
    torch.testing.assert_close(y.cpu(), rotate(x, angles))
    assert start.elapsed_time(end) >= 0
    assert "aten::polar" in str(torch.frit.explain(compiled, *inputs))
