import math

import numpy as np
import pytest
import torch
from helpers import images
from scipy import ndimage

from ivusflow.models.coding import to_cover, to_target
from ivusflow.models.encoders import best_turns_deg, encode, key_frames, turned
from ivusflow.models.losses import LOSSES
from ivusflow.models.mask_objective import adversarial_losses
from ivusflow.models.recipe import RECIPES

CENTRE = np.array([127.5, 127.5])


def sharp(frame):
    return np.clip(frame - ndimage.laplace(frame.astype(float), mode="mirror"), 0, 255)


def test_visual_persistence_is_section_3_2():
    five = images(count=5)
    expected = [sum(map(sharp, five)) / 5, five[2], (five[1:4].mean(0) - five[2] + 255) / 2]
    assert np.abs(encode(["persistence"], five, CENTRE) - np.dstack(expected)).max() <= 0.51
    assert (encode(["three-frame", "one-frame"], five, CENTRE) == np.dstack(five[[1, 2, 3, 2, 2, 2]])).all()


def test_alignment_lines_all_five_up_with_the_middle_frame():
    frame = ndimage.gaussian_filter(images()[0], 2)
    five = [turned(frame, CENTRE, angle) for angle in (-15, -6.5, 0, 3, 19)]
    assert best_turns_deg(five, CENTRE) == [8.5, 6.5, 3, 16]
    expected = np.dstack([sharp(frame), frame, (sharp(frame) - frame + 255) / 2])
    assert np.abs(encode(["alignment"], five, CENTRE) - expected)[50:-50, 50:-50].mean() < 1


def test_missing_neighbours_repeat_the_nearest_frame():
    assert (key_frames(1, 3, gated=False), key_frames(1, 3, gated=True)) == ([0, 0, 1, 2, 2], [1] * 5)


def test_each_loss_on_four_pixels_worked_by_hand():
    chances = torch.tensor([[0.5, 0.25, 0.25], [0.2, 0.6, 0.2], [0.1, 0.3, 0.6], [0.1, 0.1, 0.8]])
    logits, truth = (each.T[None, :, None] for each in (chances.log(), torch.eye(3)[[0, 1, 2, 2]]))
    # Wall: 0.6 found, 0.4 missed, 0.65 added. Lumen: 1.4 found, 0.6 missed, 0.45 added.
    dice = 1 - (1.2 / 2.25 + 2.8 / 3.85) / 2
    boundary = (0.25 * 1 + 0.3 * 1 + 0.1 * 2 + 0.25 * 2 + 0.2 * 1 - 0.8 * 1) / 8
    expected = {
        "cross-entropy": -math.log(0.5 * 0.6 * 0.6 * 0.8) / 4,
        "dice": dice,
        "iou": 1 - (0.6 / 1.65 + 1.4 / 2.45) / 2,
        "tversky": 1 - (0.6 / (0.6 + 0.28 + 0.195) + 1.4 / (1.4 + 0.42 + 0.135)) / 2,
        "boundary": boundary,
        "boundary+dice": dice + 0.01 * boundary,
    }
    assert {name: LOSSES[name](logits, truth).item() for name in expected} == pytest.approx(expected, abs=1e-5)


def test_grey_coding_is_cut_at_a_quarter_and_three_quarters():
    recipe, cover = RECIPES["post-ivus"], torch.tensor([[0.0, 0, 1], [0, 1, 1]])[None, :, None]
    assert to_target(recipe, "lumen", cover).flatten().tolist() == [0, 0.5, 1]
    assert to_target(recipe.changed({"both_labels": False}), "eem", cover).flatten().tolist() == [0, 1, 1]
    found = to_cover(recipe, torch.tensor([0.24, 0.26, 0.74, 0.76])[None, None, None]) > 0.5
    assert found.flatten(2).tolist() == [[[False, False, False, True], [False, True, True, True]]]


def test_the_generator_and_the_discriminator_each_learn_from_their_own_term():
    critic, guessed = torch.nn.Linear(1, 1, bias=False), torch.tensor([[1.0]], requires_grad=True)
    torch.nn.init.ones_(critic.weight)
    losses = adversarial_losses(critic, torch.tensor([[2.0]]), guessed)
    real, fake = 1 / (1 + math.exp(-2)), 1 / (1 + math.exp(-1))
    assert losses.tolist() == pytest.approx([-math.log(fake), -(math.log(real) + math.log(1 - fake)) / 2])
    losses.sum().backward()
    assert (guessed.grad.item(), critic.weight.grad.item()) == pytest.approx((fake - 1, (2 * (real - 1) + fake) / 2))
