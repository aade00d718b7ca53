"""`torch.compile`. A warning that a graph runs op by op fails a test that does not expect it."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from helpers import assert_as_on_cpu, growth_of_counters, moved
from networks import ConvolutionalNet, Transformer, train_step
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch_frit import replay

pytestmark = pytest.mark.filterwarnings("error:frit. a compiled graph")

needs_recent_torch = pytest.mark.skipif(torch.__version__ < "2.16", reason="this torch traces less")


@pytest.fixture(autouse=True)
def python_runs(monkeypatch):
    """The graphs that have been run in Python, once for each time."""
    torch._dynamo.reset()
    runs = []
    original = replay.Replayer.__init__

    def counting(replayer, graph):
        original(replayer, graph)
        replayer.run_in_python = lambda *inputs: runs.append(graph) or replayer.graph.forward(*inputs)

    monkeypatch.setattr(replay.Replayer, "__init__", counting)
    return runs


def compiled_on_frit(function, **options):
    """A function that is compiled only for arguments on the device."""
    compiled = torch.compile(function, **options)
    return lambda x, *others: (compiled if x.is_frit else function)(x, *others)


@pytest.mark.parametrize(
    "options", [{}, {"backend": "frit"}, {"backend": "inductor", "mode": "reduce-overhead"}]
)
def test_a_graph_runs_in_python_once(options, python_runs):
    model = ConvolutionalNet().eval()
    compiled = torch.compile(moved(model, "frit"), fullgraph=True, **options)
    images = torch.randn(12, 3, 16, 16)
    with torch.no_grad():
        results = [compiled(batch) for batch in images.frit().split(4)]
        torch.testing.assert_close(torch.cat(results).cpu(), model(images))
    assert len(python_runs) == 1


def test_inference_has_the_bits_of_the_uncompiled_device():
    def function(x, y):
        return (x * y + 1).tanh().where(x > 0, y.exp())

    x, y = torch.randn(2, 99, 7).frit()
    assert torch.equal(torch.compile(function)(x, y), function(x, y))


@needs_recent_torch
@pytest.mark.parametrize("network", [ConvolutionalNet, lambda: Transformer(layers=1)])
def test_training_follows_the_cpu_as_the_batch_changes(network, python_runs):
    model = network()
    batches = [model.batch(size) for size in (4, 6, 5, 6, 5)]

    def train(model, batches):
        optimizer = torch.optim.SGD(model.parameters(), 0.05)
        run = torch.compile(model, dynamic=True) if batches[0][0].is_frit else model
        return [train_step(run, optimizer, *batch) for batch in batches], model.state_dict()

    assert_as_on_cpu(train, model, batches, tolerance=1e-4)
    assert len(python_runs) == 2 * 3, "each pass is recorded once for each size"


@pytest.mark.skipif(not torch.frit.get_device_name().startswith("cpu"), reason="only the CPU does so")
def test_an_image_stays_interleaved_from_one_replay_to_the_next():
    """Saved activations do so too. The second replay then needs no kernel to interleave its input."""
    model = nn.Sequential(nn.Conv2d(32, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3)).requires_grad_(False)
    block, x = torch.compile(moved(model, "frit"), dynamic=False), torch.randn(2, 32, 28, 28)
    interleaved, planar = block(x.frit()), model(x).frit()
    counts = [
        growth_of_counters(lambda y=y: block(y).cpu())["kernels_launched"] for y in (interleaved, planar)
    ]
    assert counts[0] < counts[1]
    torch.testing.assert_close(
        [interleaved[1, 3:].cpu(), block(interleaved).cpu()], [model(x)[1, 3:], model(model(x))]
    )


def test_lengths_and_numbers_change():
    function = compiled_on_frit(lambda x, scale, count: (x[:count].softmax(-1) * scale, x.size(1) + count))
    for length, scale, count in [
        (3, 0.5, 1),
        (5, 2.0, 2),
        (8, -0.0, 3),
        (8, 0.0, 3),
        (5, 3.0, 2),
        (5, 2.0, 2),
    ]:
        assert_as_on_cpu(
            lambda x, *rest: (y := function(x, *rest), y[0].signbit()), torch.randn(4, length), scale, count
        )


def test_recordings_are_bounded(monkeypatch, python_runs):
    monkeypatch.setattr(replay, "MOST_RECORDINGS", 2)
    function = torch.compile(torch.sin, dynamic=True)
    for length in (2, 3, 3, 4, 2):
        function(torch.ones(length, device="frit"))
    assert len(python_runs) == 4


def test_writes_land_in_the_inputs_and_autograd_hears_of_them():
    def update(cache, position, value):
        cache[position] = value
        position += 1
        return cache[:2], cache, cache.sum()

    function = compiled_on_frit(update)

    def program(whole):
        position = torch.zeros(1, dtype=torch.long, device=whole.device)
        results = [function(whole[row], position, whole[row, -1:] * 2) for row in (1, 2, 0)]
        results[0][0].neg_()
        return results, whole, position

    assert_as_on_cpu(program, torch.randn(3, 5, 4), strides=True)
    cache, position = torch.ones(5, 4, device="frit"), torch.zeros(1, dtype=torch.long, device="frit")
    loss = (torch.ones_like(cache, requires_grad=True) * cache).sum()
    assert function(cache, position, cache[-1:] * 2)[1] is cache
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_inputs_and_outputs_may_share_memory():
    def function(x, y):
        x.add_(1)
        z = x * y
        return z, z.t()[1:], z

    def program(x):
        run = compiled_on_frit(function)
        results = [run(x[:3], x[3:]), run(x[:3], x[1:4])]
        results[1][1].zero_()
        return results, results[0][0] is results[0][2], x

    assert_as_on_cpu(program, torch.randn(6, 4), strides=True)


@pytest.mark.parametrize(
    "x",
    [
        torch.randn(6, 5)[::2, 1:4],
        torch.randn(3).expand(2, 3),
        torch.randn(0, 3),
        torch.randn(2, 3, dtype=torch.cfloat),
        torch.tensor(3),
    ],
)
def test_any_input_is_taken(x):
    function = torch.compile(lambda x: (x * 2 + x.sum(), x.conj()))
    there = torch.empty(0, dtype=x.dtype, device="frit")
    whole = torch.empty(0, dtype=x.dtype).set_(x.untyped_storage()).frit()
    there.set_(whole.untyped_storage(), x.storage_offset(), x.shape, x.stride())
    for _ in range(2):
        torch.testing.assert_close([each.cpu() for each in function(there)], [x * 2 + x.sum(), x.conj()])


def test_each_replay_draws_what_running_again_would():
    def function(x):
        return nn.functional.dropout(x, 0.5) + torch.rand_like(x)

    def draws(run):
        torch.manual_seed(1)
        return torch.stack([run(torch.ones(64, device="frit")) for _ in range(3)])

    expected = draws(function)
    assert torch.equal(draws(torch.compile(function)), expected)
    assert not torch.equal(expected[0], expected[1])


def test_autocast_and_checkpoints():
    model = nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 4))

    def loss_of(x, model):
        with torch.autocast(x.device.type, torch.bfloat16):
            return checkpoint(model, x, use_reentrant=False).float().square().mean()

    def program(x, model):
        for _ in range(2):
            compiled_on_frit(loss_of)(x, model).backward()
        return [parameter.grad for parameter in model.parameters()]

    assert_as_on_cpu(program, torch.randn(8, 16), model, tolerance=2e-2)


def test_the_gradient_of_a_checkpoint_has_the_draws_of_its_forward_pass():
    def block(x):
        return nn.functional.dropout(x.sin(), 0.5).sin()

    function = torch.compile(lambda x: checkpoint(block, x, use_reentrant=False))
    x = torch.ones(256, device="frit", requires_grad=True)
    results = [function(x) for _ in range(2)]
    assert not torch.equal(*results)
    for y in results:
        assert torch.equal(torch.autograd.grad(y.sum(), x)[0] != 0, y != 0)


def test_threads_share_a_compiled_model():
    model = nn.Sequential(nn.Linear(8, 8), nn.Tanh())
    compiled = torch.compile(moved(model, "frit"), dynamic=True)

    def serve(first):
        with torch.no_grad():
            for length in range(first, first + 20):
                x = torch.randn(length, 8)
                torch.testing.assert_close(compiled(x.frit()).cpu(), model(x))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(serve, [9, 14, 19]))


def test_a_replay_sees_new_weights():
    model = moved(nn.Linear(64, 64), "frit")
    compiled, x = torch.compile(model), torch.randn(8, 64).frit()
    with torch.inference_mode():
        for _ in range(5):
            compiled(x).cpu()
    model.load_state_dict(nn.Linear(64, 64).state_dict())
    with torch.inference_mode():
        torch.testing.assert_close(compiled(x), model(x))
        assert growth_of_counters(lambda: compiled(x).cpu())["plan_misses"] == 0


@needs_recent_torch
def test_a_compiled_optimiser_follows_the_cpu(python_runs):
    def train(model, x):
        optimizer = torch.optim.AdamW(model.parameters(), 0.01)
        step = torch.compile(optimizer.step) if x.is_frit else optimizer.step
        for _ in range(3):
            optimizer.zero_grad()
            model(x).square().sum().backward()
            step()
        return model.state_dict()

    assert_as_on_cpu(train, nn.Linear(4, 3), torch.randn(5, 4))
    assert len(python_runs) == 1


calls = []


@torch.library.custom_op("tests::noted", mutates_args=())
def noted(x: torch.Tensor) -> torch.Tensor:
    calls.append(x.device.type)
    return x + 1


noted.register_fake(torch.empty_like)


@pytest.mark.falls_back
@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x, host: x + host.to(x.device), "neither on the device nor a number"),
        (lambda x, _: x + torch.rand(4).to(x.device), "draws random numbers on the host"),
        (lambda x, _: torch.special.bessel_j0(x) * 2, "reads a value"),
        (lambda x, _: (x * 2).cpu().to(x.device), "reads a value"),
        (lambda x, _: noted(x), "tests.noted"),
    ],
)
def test_what_cannot_be_replayed_runs_each_time_and_says_why(function, reason):
    def results(function, device):
        torch.manual_seed(2)
        calls.clear()
        return [function(torch.randn(4).to(device), torch.randn(4)).cpu() for _ in range(3)], len(calls)

    with pytest.warns(match=f"runs op by op: .*{reason}"):
        actual = results(torch.compile(function), "frit")
    torch.testing.assert_close(actual, results(function, "cpu"))


def test_a_tensor_that_a_graph_holds_is_read_at_each_call():
    module = torch.fx.symbolic_trace(nn.Identity())
    module.register_buffer("count", torch.zeros(()))
    x, output = module.graph.nodes
    x.meta["val"] = torch.ones(2, device="frit")
    with module.graph.inserting_before(output):
        count = module.graph.call_method("add_", (module.graph.get_attr("count"), 1))
        output.args = ((module.graph.call_function(torch.mul, (x, count)),),)
    module.recompile()
    with pytest.warns(match="held_0 is neither on the device"):
        run = replay.Replayer(module)
    assert [run(x.meta["val"])[0].sum().item() for _ in range(3)] == [2, 4, 6]


def test_a_constant_is_replayed(python_runs):
    function = torch.compile(lambda x: (x * torch.tensor([2.0, 3.0]).to(x.device)).sum())
    x = torch.ones(2, device="frit", requires_grad=True)
    for _ in range(3):
        function(x).backward()
    assert (x.grad.tolist(), len(python_runs)) == ([6, 9], 2)


def test_a_bad_index_fails_its_result_and_not_the_graph():
    embedding = torch.compile(moved(nn.Embedding(4, 2), "frit"))
    with torch.no_grad():
        with pytest.raises(RuntimeError, match=r"embedding.*index 9 is out of range"):
            embedding(torch.tensor([9, 1]).frit()).cpu()
        assert embedding(torch.tensor([3, 1]).frit()).cpu().isfinite().all()


@needs_recent_torch
def test_a_compiled_function_can_be_captured():
    function, x = torch.compile(lambda x: x.cos() * 2, dynamic=True), torch.zeros(4, device="frit")
    function(torch.zeros(3, device="frit"))
    for _ in range(2):  # Before it has been recorded, and after.
        graph = torch.frit.Graph()
        with torch.frit.graph(graph):
            y = function(x)
        x += 1
        graph.replay()
        torch.testing.assert_close(y, function(x))


def test_a_graph_on_the_cpu_stays_with_inductor(monkeypatch):
    from torch._inductor import compile_fx

    graphs = []
    monkeypatch.setattr(compile_fx, "compile_fx", lambda graph, *_, **__: graphs.append(graph) or graph)
    function = torch.compile(lambda x: x + 1)
    assert function(torch.ones(1).frit()).item() == 2
    assert not graphs
    assert function(torch.ones(1)).item() == 2
    assert len(graphs) == 1


@needs_recent_torch
def test_calls_of_the_device_module_may_be_traced():
    side = torch.Stream()

    def function(x):
        with torch.frit.module_scope("sine"):
            y = x.sin()
        with torch.frit.stream(side):
            y = y * 2
        torch.frit.synchronize()
        return y + torch.frit.current_device()

    compiled = torch.compile(function)
    with pytest.warns(match="runs op by op: it calls streams"):
        for x in torch.randn(2, 4):
            torch.testing.assert_close(compiled(x.frit()).cpu(), x.sin() * 2)


def test_a_graph_ends_where_the_host_sets_the_generator():
    @torch.compile
    def function(x):
        state = torch.frit.get_rng_state()
        first = torch.rand_like(x)
        torch.frit.set_rng_state(state)
        return first, torch.rand_like(x), torch.frit.memory_allocated()

    x = torch.ones(8, device="frit")
    one, other = function(x), function(x)
    assert torch.equal(*one[:2])
    assert torch.equal(*other[:2])
    assert not torch.equal(one[0], other[0])
