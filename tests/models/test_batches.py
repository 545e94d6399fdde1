from itertools import islice

import numpy as np
import torch

from ivusflow.models.batches import Pool, batches
from ivusflow.models.polar_variation import regraded, turned
from ivusflow.models.recipe import Recipe

CPU = torch.device("cpu")


def test_a_full_pool_keeps_its_latest_samples_whole():
    pool = Pool(CPU)
    pool.room_bytes = 12 * 16
    for first in range(0, 40, 4):
        numbers = torch.arange(first, first + 4)
        pool.add([numbers, -numbers])
        drawn, negated = pool.draw(500)
        assert set(drawn.tolist()) == set(range(max(first - 8, 0), first + 4)) and torch.equal(drawn, -negated)


def test_a_picture_and_its_labels_are_turned_and_mirrored_together():
    torch.manual_seed(0)
    rays = torch.arange(16).expand(400, 16)
    pictures, labels = turned([rays[..., None, None].expand(400, 16, 5, 3), rays[..., None]])
    assert torch.equal(pictures[..., 2, 1], labels[..., 0])
    ways = {tuple(np.roll(np.arange(16)[::step], shift)) for shift in range(16) for step in (1, -1)}
    assert set(map(tuple, labels[..., 0].tolist())) == ways


def test_regrading_moves_no_border_and_invents_no_change_between_frames():
    torch.manual_seed(0)
    pictures = torch.full((100, 3, 32, 112), 128, dtype=torch.uint8)
    pictures[:, :2, :, :40], pictures[:, :2, :, 40:] = 50, 150
    shown = regraded(pictures, greys=2)
    assert (shown[:, 0].mean(1).diff().argmax(1) == 39).all() and shown[:, 0, :, 60].mean(1).std() > 10
    assert torch.allclose(shown[:, 2], torch.tensor(128.0), atol=0.01)


def test_workers_simulate_other_examples_than_each_other():
    first, second = islice(batches(Recipe(reuse=64), [], [0], 64, CPU, workers=2), 2)
    kinds = [len(radii.unique(dim=0)) for _, radii, _ in (first, second)]
    assert kinds == [4, 8] and first[0].shape == (64, 128, 112, 4)
