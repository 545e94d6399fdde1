"""Saves the gradients of one batch, alone or under torchrun."""

import sys

import torch
from safetensors.torch import save_file

from ivusflow.models import networks, training
from ivusflow.models.batches import batches
from ivusflow.models.ranks import join_ranks
from ivusflow.models.recipe import RECIPES


def save_gradients(path):
    recipe = RECIPES["post-ivus"].changed({"network": "unet", "size_px": 32, "width": 4, "batch": 4})
    torch.manual_seed(0)
    with join_ranks(torch.device("cpu")) as ranks:
        objective = training.objective_for(recipe, networks.build(recipe), ranks)
        whole = next(batches(recipe.changed({"reuse": 1}), [], [0], recipe.batch, ranks.device))
        whole = [part.double() if part.is_floating_point() else part for part in whole]
        training.find_gradients(objective, [part[ranks.own :: ranks.count] for part in whole], 4, ranks)
        if ranks.own == 0:
            save_file({name: each.grad.contiguous() for name, each in objective.named_parameters()}, path)


if __name__ == "__main__":
    # In less than double precision, rounding tips a rectifier now and then, and hides the agreement.
    torch.set_default_dtype(torch.float64)
    torch.Tensor.float = torch.Tensor.double
    save_gradients(sys.argv[1])
