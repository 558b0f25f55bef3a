"""Measure what this machine, or its container, can give a model."""

import math
import os
from pathlib import Path

import ctranslate2

CONTROL_GROUP = Path("/sys/fs/cgroup")
MOST_THREADS = 8  # beyond it the model waits on memory, not on cores
# The large model does some twenty times the work of the small one on a short note, and converting it takes 4 GB.
LARGE_MODEL_CORES = 8
LARGE_MODEL_BYTES = 7_000_000_000
PARAKEET_BYTES = 3_000_000_000  # for it and Whisper together, beside the other services


def has_gpu() -> bool:
    return bool(ctranslate2.get_cuda_device_count())


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    match _container_limit("cpu.max"):
        case [quota, period]:
            return min(cores, math.ceil(quota / period))
    return cores


def default_threads() -> int:
    """Use every core of a small machine, and half of a large one: the other half are usually the same cores again."""
    cores = usable_cores()
    return min(cores, max(4, cores // 2), MOST_THREADS)


def usable_memory() -> int:
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *_container_limit("memory.max")])


def keeps_up_with_large_model(threads: int) -> bool:
    has_cores = usable_cores() >= LARGE_MODEL_CORES and threads >= LARGE_MODEL_CORES // 2
    return has_cores and usable_memory() >= LARGE_MODEL_BYTES


def _container_limit(name: str) -> list[int]:
    try:
        return [int(word) for word in (CONTROL_GROUP / name).read_text().split()]
    except (OSError, ValueError):  # no such controller, or "max"
        return []
