#!/usr/bin/env python3
"""Times a server: threads that call `generate` on one small GPT-2, with varying lengths.

It compares the device `frit` with eager on the same hardware. Each side has a process of its own, and they
take turns. The command fails if the replies differ, if Frit still compiles in the second half of the run, or
if its memory grows there. It needs torch, torch_frit and transformers; the weights are random.
"""

import argparse
import multiprocessing
import os
import random
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import torch
import transformers
from suites import PEER_ENVIRONMENT

VOCABULARY = 4096
REQUESTS_PER_THREAD = 12  # In each round.
WARM_UP_ROUNDS = 2
# A near tie may pick another token, and all that follow it then differ.
LEAST_AGREEMENT = 0.98
MOST_GROWTH = 1.05


@dataclass
class Round:
    seconds: float
    tokens: int
    latencies: list[float]
    replies: list[str]
    resident_bytes: int
    compiles: int
    plans: int


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def serve(device: str, threads: int, requests: Connection) -> None:
    """Runs a round for each seed that it is sent, until that is None."""
    if device == "frit":
        import torch_frit  # noqa: F401
    transformers.logging.set_verbosity_error()
    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=VOCABULARY, n_positions=128, n_embd=256, n_layer=4, n_head=4)
    model = transformers.GPT2LMHeadModel(config).to(device).eval()

    def answer(seed: int) -> tuple[float, list[int]]:
        draws = random.Random(seed)
        prompt = draws.choices(range(VOCABULARY), k=draws.randint(4, 64))
        length = draws.randint(4, 32)
        start = time.perf_counter()
        tokens = torch.tensor([prompt], device=device)
        options = {"min_new_tokens": length, "max_new_tokens": length, "do_sample": False, "pad_token_id": 0}
        reply = model.generate(tokens, attention_mask=torch.ones_like(tokens), **options)[0].tolist()
        return time.perf_counter() - start, reply[len(prompt) :]

    count = threads * REQUESTS_PER_THREAD
    with ThreadPoolExecutor(threads) as pool:
        while (seed := requests.recv()) is not None:
            start = time.perf_counter()
            latencies, replies = zip(*pool.map(answer, range(seed * count, (seed + 1) * count)), strict=True)
            seconds = time.perf_counter() - start
            counters = torch.frit.stats() if device == "frit" else {"compiles": 0, "plan_misses": 0}
            requests.send(
                Round(
                    seconds,
                    sum(map(len, replies)),
                    list(latencies),
                    [str(reply) for reply in replies],
                    resident_bytes(),
                    counters["compiles"],
                    counters["plan_misses"],
                )
            )


def take_turns(devices: list[str], threads: int, rounds: int) -> list[list[Round]]:
    context = multiprocessing.get_context("spawn")
    sides = []
    for device in devices:
        ours, theirs = context.Pipe()
        context.Process(target=serve, args=(device, threads, theirs)).start()
        theirs.close()
        sides.append(ours)
    results: list[list[Round]] = [[] for _ in devices]
    try:
        for seed in range(WARM_UP_ROUNDS + rounds):
            for side, result in zip(sides, results, strict=True):
                side.send(seed)
                result.append(side.recv())
                time.sleep(0.1)  # Its idle threads spin for a while.
        for side in sides:
            side.send(None)
    finally:
        for side in sides:
            side.close()
    return [result[WARM_UP_ROUNDS:] for result in results]


def print_row(name: str, rounds: list[Round]) -> None:
    percentiles = statistics.quantiles([each for turn in rounds for each in turn.latencies], n=100)
    rate = sum(turn.tokens for turn in rounds) / sum(turn.seconds for turn in rounds)
    middle, last = rounds[len(rounds) // 2 - 1], rounds[-1]
    print(
        f"{name:<6} {rate:9.0f} {percentiles[49] * 1e3:8.0f} {percentiles[98] * 1e3:8.0f}"
        f" {middle.resident_bytes >> 20:8} {last.resident_bytes >> 20:8}"
        f" {middle.compiles:9} {last.compiles:6} {middle.plans:7} {last.plans:6}"
    )


def find_faults(eager: list[Round], frit: list[Round]) -> list[str]:
    pairs = [
        pair for a, b in zip(eager, frit, strict=True) for pair in zip(a.replies, b.replies, strict=True)
    ]
    middle, last = frit[len(frit) // 2 - 1], frit[-1]
    faults = {
        "the replies differ": statistics.mean(a == b for a, b in pairs) < LEAST_AGREEMENT,
        "it still compiles": last.compiles > middle.compiles,
        "its memory grows": last.resident_bytes > MOST_GROWTH * middle.resident_bytes,
    }
    return [fault for fault, is_found in faults.items() if is_found]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda", "xpu"])
    parser.add_argument("--threads", type=int, default=6)
    parser.add_argument("--rounds", type=int, default=10, help=f"of {REQUESTS_PER_THREAD} requests a thread")
    options = parser.parse_args()
    if options.threads < 1 or options.rounds < 2:
        parser.error("it needs a thread and two rounds")
    os.environ.update(PEER_ENVIRONMENT, FRIT_BACKEND=options.device, FRIT_KERNEL_CACHE="0")
    eager, frit = take_turns([options.device, "frit"], options.threads, options.rounds)
    print(f"{'':<34} {'resident MiB':>17} {'compiles':>16} {'plans':>14}")
    print(f"{'':<6} {'tokens/s':>9} {'p50 ms':>8} {'p99 ms':>8} {'half way':>8} {'end':>8}", end="")
    print(f" {'half way':>9} {'end':>6} {'half':>7} {'end':>6}")
    print_row("eager", eager)
    print_row("frit", frit)
    if faults := find_faults(eager, frit):
        sys.exit(f"frit: {'; '.join(faults)}")


if __name__ == "__main__":
    main()
