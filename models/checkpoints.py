"""Saving and restoring the state of training, without pickles."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.optim import Optimizer


def save_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    partial = path.with_suffix(".partial")
    save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, partial)
    partial.replace(path)


def save_checkpoint(path: Path, step: int, spent_s: float, modules: nn.Module, optimiser: Optimizer) -> None:
    tensors = {"step": torch.tensor(step), "spent_s": torch.tensor(spent_s)} | modules.state_dict()
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser.{index}.{name}": value for name, value in state.items()}
    save_tensors(tensors, path)


def load_checkpoint(path: Path, modules: nn.Module, optimiser: Optimizer) -> tuple[int, float]:
    """Restore the modules and the optimiser, and give the steps and the seconds that lie behind them."""
    tensors = load_file(path)
    step, spent_s = int(tensors.pop("step")), float(tensors.pop("spent_s"))
    saved, parameters = optimiser.state_dict(), optimiser.param_groups[0]["params"]
    for key in [key for key in tensors if key.startswith("optimiser.")]:
        _, index, name = key.split(".")
        value = tensors.pop(key)
        # The fused optimiser assumes that a moment is laid out in memory as its parameter is.
        laid_out = torch.empty_like(parameters[int(index)]).copy_(value) if value.ndim else value
        saved["state"].setdefault(int(index), {})[name] = laid_out
    optimiser.load_state_dict(saved)
    modules.load_state_dict(tensors)
    return step, spent_s
