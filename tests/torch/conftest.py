import collections

import pytest
import torch
import torch_frit  # noqa: F401


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="run every OpInfo sample, in more dtypes")


def pytest_configure(config):
    config.addinivalue_line("markers", "falls_back: the test may leave ops to the CPU")


@pytest.fixture(autouse=True)
def seeded_and_native(request):
    """A test fails if it leaves an op to the CPU, or a failure in the queue."""
    torch.manual_seed(0)
    before = collections.Counter(torch.frit.fallback_counts())
    yield
    torch.frit.synchronize()
    if not request.node.get_closest_marker("falls_back"):
        assert not collections.Counter(torch.frit.fallback_counts()) - before
