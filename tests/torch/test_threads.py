"""Threads, waits and exit. A backlog is hundreds of products, against which a small read takes no time."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch_frit
from helpers import backlog, growth_of_counters, run_python
from networks import Transformer
from torch.nn.utils import rnn


def on_threads(count, function):
    """Calls `function` with each number, all on threads of their own."""
    barrier = threading.Barrier(count)

    def call(number):
        barrier.wait()
        return function(number)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(call, range(count)))


def test_each_thread_has_a_stream_and_its_backward_pass_stays_there():
    weight = torch.ones(64, device="frit")

    def differentiate(number):
        streams = []
        x = torch.zeros(64, device="frit", requires_grad=True)
        for _ in range(50):
            y = x * weight * number
            y.register_hook(lambda _: streams.append(torch.frit.current_stream()))
            y.sum().backward()
        assert set(streams) == {torch.frit.current_stream()}
        assert x.grad.sum().item() == 64 * 50 * number
        return streams[0]

    assert len({*on_threads(4, differentiate), torch.frit.current_stream()}) == 5


def test_a_forward_and_its_backward_pass_share_a_window():
    x = torch.ones(64, device="frit", requires_grad=True)

    def step(_):
        (x * 2).tanh().sum().backward()
        x.grad.cpu()

    growth = growth_of_counters(lambda: on_threads(1, step))
    assert growth["plan_hits"] + growth["plan_misses"] == 1


def test_threads_train_one_model_together(recwarn):
    weight = torch.zeros(8, device="frit", requires_grad=True)
    kept = weight.sum()
    on_threads(3, lambda _: [(weight * 2).sum().backward() for _ in range(20)])
    assert (weight.grad + kept).tolist() == [120] * 8
    assert not recwarn.list


def test_threads_need_no_more_plans_than_one():
    model = Transformer().to("frit").eval()
    tokens = model.batch(1)[0]

    def infer(_):
        with torch.no_grad():
            return [model(tokens.to("frit")).argmax(1).tolist() for _ in range(10)]

    expected = infer(0)
    results = []
    growth = growth_of_counters(lambda: results.extend(on_threads(6, infer)))
    assert results == [expected] * 6
    assert (growth["compiles"], growth["plan_misses"]) == (0, 0)


def test_a_failure_is_reported_to_its_own_thread_alone():
    with ThreadPoolExecutor(1) as other:
        bad = other.submit(lambda: torch.ones(3, device="frit")[torch.full((1,), 7, device="frit")]).result()
        torch.frit.synchronize()
        with pytest.raises(RuntimeError, match="index 7"):
            other.submit(torch.frit.synchronize).result()
    assert bad.shape == (1,)


def test_synchronize_runs_the_work_of_every_thread():
    host = torch.zeros(3)
    shared = torch_frit.from_dlpack(host)
    with ThreadPoolExecutor(1) as other:
        other.submit(shared.add_, 5).result()
        torch.frit.synchronize()
        assert host.tolist() == [5, 5, 5]


def test_tensors_on_one_memory_see_the_writes_of_each_other():
    host = torch.arange(4.0)
    a, b = torch_frit.from_dlpack(host[:3]), torch_frit.from_dlpack(host[1:])
    a += 10
    assert (a + b).tolist() == [21, 23, 15]
    x = torch.ones(2, device="frit")
    again = torch_frit.from_dlpack(torch_frit.to_dlpack(x))
    x *= 3
    assert (x + again).tolist() == [6, 6]


def test_a_wait_holds_neither_the_gil_nor_the_device():
    table = torch.arange(3.0, device="frit")
    backlog(3).item()
    assert (table + 1).tolist() == [1, 2, 3]
    is_waiting = threading.Event()

    def index():
        position = backlog()
        is_waiting.set()
        return table[position].item()  # Torch reads a 0-d index with the GIL held.

    with ThreadPoolExecutor(1) as other:
        slow = other.submit(index)
        is_waiting.wait()
        reads = 0
        while not slow.done():
            reads += (table + 1).tolist() == [1, 2, 3]
    assert slow.result() == 1
    assert reads >= 20


@pytest.mark.parametrize("wait", ["read", "synchronize", "run ahead"])
def test_a_signal_interrupts_a_wait(wait):
    backlog(3).item()
    result = backlog()
    before = torch.frit.stats()["ops"]
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            if wait == "read":
                result.item()
            elif wait == "synchronize":
                torch.frit.synchronize()
            while True:
                torch.frit.mark_iteration()
                result.mul_(1)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert torch.frit.stats()["ops"] == before, "the backlog was finished first"
    assert result.item() == 1


@pytest.mark.parametrize(
    ("setting", "environment"), [("torch.set_num_threads(1)", {}), ("", {"OMP_NUM_THREADS": "1"})]
)
def test_the_thread_count_follows_torch(setting, environment):
    program = f"""
        import os, torch, torch_frit
        {setting}
        torch.empty(1, device="frit")
        before = len(os.listdir("/proc/self/task"))
        x = torch.ones(999, 999, device="frit")
        (x @ x).exp().sum().item()
        print(len(os.listdir("/proc/self/task")) - before)
    """
    assert run_python(program, FRIT_BACKEND="cpu", FRIT_CPU_THREADS="", **environment) == "0\n"


def test_exit_does_not_wait_for_a_backlog():
    program = """
        import torch, torch_frit
        x = torch.ones(4096, 4096, device="frit")
        for _ in range(1000):  # A quarter of an hour on two cores.
            x = x @ x
        torch.frit.mark_iteration()
    """
    run_python(program, timeout=120, FRIT_BACKEND="cpu", FRIT_KERNEL_CACHE="0")


def test_lengths_that_vary_stop_compiling():
    lstm = torch.nn.LSTM(8, 16, 2, batch_first=True)
    lstms = {"cpu": lstm, "frit": torch.nn.LSTM(8, 16, 2, batch_first=True).to("frit")}
    lstms["frit"].load_state_dict(lstm.state_dict())

    def gradients(device, x, lengths):
        packed = rnn.pack_padded_sequence(x.to(device), lengths, batch_first=True, enforce_sorted=False)
        _, (hidden, _) = lstms[device](packed)
        return [each.cpu() for each in torch.autograd.grad(hidden.square().sum(), lstms[device].parameters())]

    def train(steps):
        for _ in range(steps):
            lengths = torch.randint(5, 61, (16,))
            x = torch.randn(16, int(lengths.max()), 8)
            actual = gradients("frit", x, lengths)
        torch.testing.assert_close(actual, gradients("cpu", x, lengths), rtol=1e-4, atol=1e-4)

    def on_a_fresh_stream(_):
        train(40)
        return growth_of_counters(lambda: train(20))

    assert on_threads(1, on_a_fresh_stream)[0]["compiles"] <= 3
