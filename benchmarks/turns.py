"""Timing engines that take turns, each in a process of its own, so that a slow spell of the machine falls on all."""

import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle, islice, product
from subprocess import PIPE

CORES = len(os.sched_getaffinity(0))
ROUNDS, ROUND_SECONDS = 7, 1.5

Read = Callable[[Sequence[str]], list[str]]


def in_parallel(read: Read, files: Sequence[str], workers: int) -> list[str]:
    size = -(-len(files) // workers)
    with ThreadPoolExecutor(workers) as pool:
        return [
            text
            for part in pool.map(read, (files[at : at + size] for at in range(0, len(files), size)))
            for text in part
        ]


def timed(read: Read, files: Sequence[str]) -> float:
    started = time.perf_counter()
    read(files)
    return time.perf_counter() - started


def take_turns(
    read: Read, files: list[str], score: Callable[[list[str]], float], fewest: int, seconds: float = ROUND_SECONDS
) -> None:
    """Prints the score of its texts, and then its rate and latency whenever a line of input gives it a turn."""
    started = time.perf_counter()
    print(score(read(files)), flush=True)
    count = max(fewest, round(len(files) * seconds / (time.perf_counter() - started)))
    batches, singles = cycle(files), cycle(files)
    for _ in sys.stdin:
        rate, latencies = count / timed(read, list(islice(batches, count))), list[float]()
        while sum(latencies) < ROUND_SECONDS / 4:
            latencies.append(timed(read, [next(singles)]))
        print(rate, statistics.median(latencies), flush=True)


def measure(commands: dict[str, list[str]], turns_each: int) -> dict[str, dict[str, float]]:
    """Each command calls `take_turns`."""
    engines, results, rounds = {}, {}, defaultdict(list)
    with ExitStack() as stack:
        for name, command in commands.items():
            process = stack.enter_context(subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, bufsize=1))
            assert process.stdin
            assert process.stdout
            engines[name], results[name] = (process.stdin, process.stdout), {"accuracy": float(next(process.stdout))}
        for _, (name, (turns, answers)) in product(range(turns_each), engines.items()):
            print(file=turns)
            rounds[name].append([float(figure) for figure in next(answers).split()])
    for name, own in rounds.items():
        results[name]["rate"], results[name]["latency"] = map(statistics.median, zip(*own, strict=True))
    return results


def measure_starts(commands: dict[str, list[str]], turns_each: int) -> dict[str, tuple[float, float]]:
    """The seconds and the megabytes of each command's median run."""
    runs = defaultdict(list)
    for _, (name, command) in product(range(turns_each), commands.items()):
        runs[name].append(seconds_and_megabytes(command))
    return {name: statistics.median_low(own) for name, own in runs.items()}


def seconds_and_megabytes(command: Sequence[object]) -> tuple[float, float]:
    """From its start to its exit, and at its peak."""
    started = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    return time.perf_counter() - started, usage.ru_maxrss / 1000
