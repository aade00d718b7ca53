#!/usr/bin/env python3
"""Times unchanged PyTorch models on the device `frit`, against eager on the same hardware.

Each side has a process of its own. They take turns, so that a machine whose speed drifts treats them alike.
It needs torch, torch_frit and transformers. The weights are random, so nothing is downloaded.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

import torch
import transformers
from compare import PEER_ENVIRONMENT

# Returns a result on the host, so that it has waited for the device.
Step = Callable[[], torch.Tensor]

TOLERANCE = 1e-3
ROUNDS = 4


def decoding(device: str) -> Step:
    """distilgpt2's architecture: 32 greedy tokens after a prompt of 16."""
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=6)).to(device).eval()
    prompt = torch.randint(50000, (1, 16)).to(device)
    options = {"min_new_tokens": 32, "max_new_tokens": 32, "do_sample": False, "pad_token_id": 0}
    return lambda: model.generate(prompt, attention_mask=torch.ones_like(prompt), **options).cpu()


def embedding(device: str) -> Step:
    """all-MiniLM-L6-v2's architecture: 16 sentences of 32 to 64 tokens, with mean pooling."""
    config = transformers.BertConfig(
        hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
    )
    model = transformers.BertModel(config).to(device).eval()
    tokens = torch.randint(30000, (16, 64)).to(device)
    mask = (torch.arange(64) < torch.linspace(32, 64, 16)[:, None]).long().to(device)

    def step() -> torch.Tensor:
        with torch.no_grad():
            states = model(tokens, attention_mask=mask).last_hidden_state
        return torch.nn.functional.normalize((states * mask[..., None]).sum(1) / mask.sum(1)[:, None]).cpu()

    return step


def training(device: str) -> Step:
    """One AdamW step of a GPT-2 with 4 layers of width 256, on 8 sequences of 128 tokens."""
    config = transformers.GPT2Config(vocab_size=4096, n_positions=128, n_embd=256, n_layer=4, n_head=4)
    config.update({"resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0, "use_cache": False})
    model = transformers.GPT2LMHeadModel(config).to(device).train()
    optimizer = torch.optim.AdamW(model.parameters())
    tokens = torch.randint(4096, (8, 128)).to(device)

    def step() -> torch.Tensor:
        loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach().cpu()

    return step


WORKLOADS = {workload.__name__: workload for workload in (decoding, embedding, training)}


def serve(workload: str, device: str, parent: Connection) -> None:
    """Sends the first result, and then times steps for as many seconds as each message asks."""
    if device == "frit":
        import torch_frit  # noqa: F401
    transformers.logging.set_verbosity_error()
    torch.manual_seed(0)
    step = WORKLOADS[workload](device)
    first = step().tolist()
    for _ in range(3):
        step()
    parent.send(first)
    while seconds := parent.recv():
        times: list[float] = []
        while sum(times) < seconds:
            start = time.perf_counter()
            step()
            times.append(time.perf_counter() - start)
        parent.send(times)
    if device == "frit" and (fallbacks := torch.frit.fallback_counts()):
        sys.exit(f"{workload} fell back to the CPU: {fallbacks}")


def compare(workload: str, hardware: str, seconds: float) -> tuple[float, float]:
    """The median seconds of a step on eager, and on Frit."""
    context = multiprocessing.get_context("spawn")
    sides, processes = [], []
    for device in (hardware, "frit"):
        ours, theirs = context.Pipe()
        processes.append(context.Process(target=serve, args=(workload, device, theirs), daemon=True))
        processes[-1].start()
        theirs.close()
        sides.append(ours)
    eager_result, frit_result = (torch.tensor(side.recv()) for side in sides)
    torch.testing.assert_close(frit_result, eager_result, rtol=TOLERANCE, atol=TOLERANCE)

    times: list[list[float]] = [[], []]
    for _ in range(ROUNDS):
        for side, samples in zip(sides, times, strict=True):
            side.send(seconds / ROUNDS)
            samples += side.recv()
            time.sleep(0.1)  # Its idle threads spin for a while.
    for side, process in zip(sides, processes, strict=True):
        side.send(0)
        process.join()
        if process.exitcode != 0:
            sys.exit(process.exitcode)
    return statistics.median(times[0]), statistics.median(times[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(WORKLOADS)}; all by default")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda", "xpu"])
    parser.add_argument("--seconds", type=float, default=4.0, help="time each side for at least this long")
    options = parser.parse_args()
    if unknown := set(options.names) - set(WORKLOADS):
        parser.error(f"there is no workload {', '.join(unknown)}")
    os.environ.update(PEER_ENVIRONMENT, FRIT_BACKEND=options.device)
    print(f"{'':<10} {'eager ms':>10} {'frit ms':>10} {'speed-up':>10}")
    for workload in options.names or WORKLOADS:
        eager, frit = compare(workload, options.device, options.seconds)
        print(f"{workload:<10} {eager * 1e3:10.1f} {frit * 1e3:10.1f} {eager / frit:10.2f}", flush=True)


if __name__ == "__main__":
    main()
