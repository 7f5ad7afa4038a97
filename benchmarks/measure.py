"""These functions measure time and memory, and choose the processes that a job runs in."""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np


def seconds(*jobs, repeats=5):
    """Return each job's best wall time. They take turns, so that a slow spell hits them all."""
    best = np.full(len(jobs), np.inf)
    for _ in range(repeats + 1):  # the first may compile
        for i, job in enumerate(jobs):
            start = time.perf_counter()
            job()
            best[i] = min(best[i], time.perf_counter() - start)
    return best


def cpu_timed(function, *arguments, **options):
    """Call a function once, and return its result and its CPU time in seconds."""
    start = time.process_time()
    result = function(*arguments, **options)
    return result, time.process_time() - start


def megabytes(field="VmHWM"):
    """Return this process's peak memory, or with "VmRSS" its present memory. Linux only."""
    # getrusage would count what the parent process held.
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def in_new_process(function, *arguments):
    """Call a function in a new interpreter, with one thread for linear algebra."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        return executor.submit(function, *arguments).result()
