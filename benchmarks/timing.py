"""Time a whole process, or a call in this one."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

FOLDLEX = (sys.executable, "-m", "foldlex")

Result = TypeVar("Result")


class Cost(NamedTuple):
    wall: float  # seconds
    cpu: float
    megabytes: float  # The peak of the largest process; a child starts from its parent's size.

    def __str__(self) -> str:
        return f"{self.wall:7.2f} s wall{self.cpu:8.2f} s CPU{self.megabytes:6.0f} MB"


def timed(*words: object, **environment: str) -> Cost:
    command, start = list(map(str, words)), time.perf_counter()
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=log, env=os.environ | environment
        )
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            log.seek(0)
            sys.exit(
                f"this failed: {' '.join(command)}\n{log.read()[-1000:].decode(errors='replace')}"
            )
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3)


def timed_call(work: Callable[[], Result], at_least: float = 0.0) -> tuple[Result, Cost]:
    """The result, and the mean cost of as many calls as fill `at_least` seconds of CPU."""
    wall, cpu = time.perf_counter(), time.process_time()
    result, calls = work(), 1
    while time.process_time() - cpu < at_least:
        result, calls = work(), calls + 1
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    return result, Cost(wall / calls, cpu / calls, megabytes)
