from dataclasses import replace

import numpy as np
import pytest

from ivusflow.models.card import STARTER
from ivusflow.models.encoders import encode
from ivusflow.models.examples import example_of
from ivusflow.models.networks.refiner import Refiner
from ivusflow.models.scoring import predict
from ivusflow.models.simulator.anatomy import Artery
from ivusflow.models.simulator.console import Console
from ivusflow.models.simulator.pullback import Protocol, Pullback
from ivusflow.vessel.agreement import compare_contours
from ivusflow.vessel.contours import area


@pytest.mark.parametrize("correlation", [0, 0.5, 0.9])
@pytest.mark.parametrize(("grey", "contrast"), [(50, 10), (140, 30)])
def test_kept_speckle_follows_the_correlation_of_frames_whatever_their_gain(correlation, grey, contrast):
    noise = np.random.default_rng(0).normal(size=(5, 100, 100))
    for k in range(1, 5):
        noise[k] = correlation * noise[k - 1] + (1 - correlation**2) ** 0.5 * noise[k]
    frames = (grey + contrast * noise).round().clip(0, 255).astype(np.uint8)
    # The spreads of the sum and of the difference of two normal variables. Their ratio in few pixels runs a little low.
    together, apart = (1 + correlation) ** 0.5, (1 - correlation) ** 0.5
    assert encode(["speckle"], frames, None).mean() == pytest.approx(255 * together / (together + apart), abs=2.5)


def test_frames_that_do_not_change_say_nothing_of_speckle():
    frame = np.random.default_rng(0).integers(0, 256, (64, 64), np.uint8)
    assert (encode(["speckle"], [frame] * 5, None) == 128).all()


def test_the_harshest_texture_does_not_overflow():
    board = np.uint8(255) * (np.indices((32, 32)).sum(0) % 2).astype(np.uint8)
    assert (encode(["speckle"], [board, ~board, board, ~board, board], None) < 5).all()


def murky_pullbacks():
    """Blood is as bright as plaque, and no bright intima marks the border. The heart is all but still."""
    rng = np.random.default_rng(0)
    for _ in range(16):
        console = replace(Console.random(rng, size_px=256, frequency=0.8), noise_floor=-0.1, wire=False)
        artery = Artery(rng, 1, radius_mm=2.1, burden=0.5, lesions=0)
        pullback = Pullback(rng, artery, console, Protocol(5, heart_rate_bpm=5))
        vars(pullback.tissue).update(blood=0.45, plaque=0.45, intima=0, core=0, stasis=0, patchy_plaque=0.02)
        yield pullback


def lumens(pullbacks):
    """Each lumen as it is found, and as it is."""
    return [(found.contours_mm[0], each.lumen_mm) for each, found in predict(STARTER, map(example_of, pullbacks))]


def without_the_refiner(monkeypatch):
    monkeypatch.setattr(Refiner, "forward", lambda self, grey, speckle, borders: borders[:, 0])


def test_speckle_shows_a_lumen_that_has_no_contrast(monkeypatch):
    def error_mm():
        return np.mean([compare_contours(*pair).mean_distance_mm for pair in lumens(murky_pullbacks())])

    refined_mm = error_mm()
    without_the_refiner(monkeypatch)
    assert refined_mm < 0.6 * error_mm()


def test_plaque_that_loses_its_speckle_is_not_taken_for_blood(monkeypatch):
    pullbacks = list(murky_pullbacks())
    for each in pullbacks:
        each._stillness = 0
    refined_mm2, true_mm2 = np.sum([(area(found), area(true)) for found, true in lumens(pullbacks)], axis=0)
    without_the_refiner(monkeypatch)
    assert 0.98 * true_mm2 < refined_mm2 < 1.02 * sum(area(found) for found, _ in lumens(pullbacks))
