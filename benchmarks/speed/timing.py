"""Timing, and the rows of the speed table."""

import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")


@dataclass(frozen=True)
class Row:
    """One job timed in Headstart and, unless `peer` is empty, in a peer during the same run."""

    job: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    note: str = ""


def timed(
    work: Callable[[], Result], repeats: int = 1, clock: Callable[[], float] = time.perf_counter
) -> tuple[float, Result]:
    """Return the median time of some runs, and the last result. Compile `work` beforehand."""
    times = []
    for _ in range(repeats):
        start = clock()
        result = work()
        times.append(clock() - start)
    return sorted(times)[repeats // 2], result


def command(*arguments: object) -> None:
    """Run a `headstart` command, from the interpreter's start to its exit."""
    words = [sys.executable, "-m", "headstart", *map(str, arguments)]
    subprocess.run(words, check=True, capture_output=True)


def apart(work: Callable[..., Result], *arguments: object) -> Result:
    """Run the work in a fresh process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return fresh.submit(work, *arguments).result()


def peak_memory() -> str:
    """Return the most memory that this process has held, on Linux."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return f"{int(status['VmHWM'].split()[0]) / 2**20:.1f} GB"
