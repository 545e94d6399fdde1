"""Training in several processes under torchrun, with the gradients that one would have found."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    own: int = 0
    count: int = 1

    def average(self, tensors: list[Tensor]) -> None:
        """Replace each tensor by its mean over the ranks."""
        if self.count > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors]) / self.count
            dist.all_reduce(flat)
            for tensor, mean in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
                tensor.copy_(mean.view(tensor.shape))

    def mean(self, number: float) -> float:
        if self.count == 1:  # Reading a number back makes a GPU finish its queue.
            return number
        self.average([tensor := torch.tensor([number], device=self.device)])
        return tensor.item()

    def share_normalisation(self, module: nn.Module) -> None:
        if self.count > 1:
            for layer in module.modules():
                if type(layer) is nn.BatchNorm2d:
                    layer.__class__ = _SharedBatchNorm


@contextmanager
def join_ranks(device: torch.device) -> Iterator[Ranks]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Ranks(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Ranks(device, dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()


class _SharedBatchNorm(nn.BatchNorm2d):
    """Normalises over every rank's part of the batch. torch's SyncBatchNorm needs GPUs."""

    def forward(self, input: Tensor) -> Tensor:
        assert self.running_mean is not None and self.running_var is not None and self.momentum
        x, ranks = input.float(), dist.get_world_size()
        mean = _Summed.apply(x.mean((0, 2, 3))) / ranks
        centred = x - mean[:, None, None]
        variance = _Summed.apply(centred.square().mean((0, 2, 3))) / ranks
        count = ranks * x.numel() / x.shape[1]
        self.running_mean.lerp_(mean.detach(), self.momentum)
        self.running_var.lerp_(variance.detach() * count / (count - 1), self.momentum)
        scale = self.weight * (variance + self.eps).rsqrt()
        return (centred * scale[:, None, None] + self.bias[:, None, None]).to(input.dtype)


class _Summed(torch.autograd.Function):
    """The sum over the ranks, whose gradient is summed likewise."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor) -> Tensor:
        dist.all_reduce(total := tensor.clone())
        return total

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return _Summed.forward(ctx, gradients[0])
