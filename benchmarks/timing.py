"""Time a whole process."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

FOLDLEX = (sys.executable, "-m", "foldlex")


class Cost(NamedTuple):
    wall: float  # seconds
    cpu: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.wall:7.2f} s wall{self.cpu:8.2f} s CPU{self.megabytes:6.0f} MB"


def timed(*words: object) -> Cost:
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    child = subprocess.Popen(list(map(str, words)), stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"this failed: {' '.join(map(str, words))}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3)
