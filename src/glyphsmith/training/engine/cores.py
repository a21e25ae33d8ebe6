"""Training on as many threads as really get a core.

torch's threads wait for each other after every operation. If one of them shares its core with another program,
each wait lasts a turn of the scheduler, and a step takes some fifty times as long as on one thread.
"""

import sys
import time

import torch

from glyphsmith.core.messages import log

_SECONDS_BETWEEN_LOOKS = 3
# A glance that shows a shortage is followed by more, since a moment's disturbance is no reason to give up a core.
# Windows counts a process's time in steps of 16 ms.
_GLANCE_SECONDS, _GLANCES = 0.16 if sys.platform == "win32" else 0.015, 6
# Of the threads' time, the share that they must get.
_ENOUGH = 0.85
_NUMBERS_FOR_A_THREAD = 1 << 18


class ThreadCount:
    """Keeps torch's number of threads at what the machine has room for, and at most at what it was."""

    def __init__(self) -> None:
        self._most, self._due, self._has_told = torch.get_num_threads(), 0.0, False

    def adapt(self) -> None:
        if self._most == 1 or time.monotonic() < self._due:
            return
        threads = self._most
        while threads > 1 and (cores := cores_obtained(threads)) < _ENOUGH * threads:
            threads = max(1, int(cores))
        torch.set_num_threads(threads)
        if threads < self._most and not self._has_told:
            self._has_told = True
            log.info("Other programs are using the cores, so training takes %d of %d for now.", threads, self._most)
        self._due = time.monotonic() + _SECONDS_BETWEEN_LOOKS


def cores_obtained(threads: int) -> float:
    """How many cores' time so many busy threads get now."""
    torch.set_num_threads(threads)
    numbers, cores = torch.ones(threads * _NUMBERS_FOR_A_THREAD), 0.0
    started, used = time.perf_counter(), time.process_time()
    for glance in range(1, _GLANCES + 1):
        while time.perf_counter() < started + glance * _GLANCE_SECONDS:
            numbers.cos_()
        cores = (time.process_time() - used) / (time.perf_counter() - started)
        if cores >= _ENOUGH * threads:
            break
    return cores
