"""Choosing where a network runs."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from ..vessel.errors import UsageError

_BATCH_PX = {"cpu": 120_000, "cuda": 8_000_000}  # A CPU is fastest on what fits in its caches.


def choose_device(name: str) -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N`. A GPU that is named and missing is an error, never the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise UsageError(f"The device must be auto, cpu, cuda or cuda:N, not {name!r}.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UsageError(f"There is no GPU {name} here: torch sees {torch.cuda.device_count()}.")
    return device


def place[M: nn.Module](module: M, device: torch.device) -> M:
    return module.to(device, memory_format=torch.channels_last)  # pyright: ignore[reportCallIssue]


class Batcher:
    """Runs a function of tensors on an array of images, in batches that shrink if the device runs out of memory."""

    def __init__(self, run: Callable[[Tensor], list[Tensor]], device: torch.device) -> None:
        self.run, self.device, self.batch_px = run, device, _BATCH_PX[device.type]

    @torch.inference_mode()
    def __call__(self, images: np.ndarray) -> list[np.ndarray]:
        image_px = images.shape[1] * images.shape[2]
        while True:
            size = min(max(self.batch_px // image_px, 1), len(images))
            try:
                done = [self.run(batch.to(self.device)) for batch in torch.from_numpy(images).split(size)]
                return [torch.cat(part).cpu().numpy() for part in zip(*done, strict=True)]
            except torch.OutOfMemoryError:
                if size == 1:
                    raise
                self.batch_px = size // 2 * image_px


def on_own_cores[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Give each item one thread. Small layers split badly among threads, and stall if another process has a core."""
    threads = torch.get_num_threads()
    try:
        return list(_single_threads(threads).map(function, items))
    finally:
        torch.set_num_threads(threads)


@cache
def _single_threads(count: int) -> ThreadPoolExecutor:
    def start() -> None:
        torch.get_num_threads()  # A thread's first call would otherwise undo the next line.
        torch.set_num_threads(1)

    return ThreadPoolExecutor(count, initializer=start)


def mixed_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
