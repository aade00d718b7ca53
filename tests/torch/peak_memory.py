"""Prints the peak bytes of tensors over some training steps: in eager, on frit, and their ratio."""

import torch
import torch_frit  # noqa: F401
from networks import ConvolutionalNet, Transformer, train_step
from torch.profiler import ProfilerActivity, profile

# Frit's peak is that of the process, so each needs more than the one before it.
NETWORKS = {
    "convolutional": lambda: ConvolutionalNet(channels=32, side=32),
    "transformer": lambda: Transformer(vocabulary=1024, width=128, length=64, layers=4),
}


def train(network, device):
    model = network().to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(4):
        train_step(model, optimizer, *(x.to(device) for x in model.batch(32)))


def eager_peak(network):
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        train(network, "cpu")
    changes = [event for event in profiler.profiler.kineto_results.events() if event.name() == "[memory]"]
    changes.sort(key=lambda event: event.start_ns())
    return int(torch.tensor([event.nbytes() for event in changes]).cumsum(0).max())


def frit_peak(network):
    train(network, "frit")
    torch.frit.synchronize()
    return torch.frit.max_memory_allocated()


def main():
    for name, network in NETWORKS.items():
        eager, frit = eager_peak(network), frit_peak(network)
        print(f"{name}: eager {eager / 2**20:.1f} MiB, frit {frit / 2**20:.1f} MiB, ratio {frit / eager:.2f}")


if __name__ == "__main__":
    main()
