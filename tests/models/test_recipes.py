import os
import shutil
import socket
import subprocess
import sys
from itertools import islice

import cv2
import numpy as np
import pytest
import rank_gradients
import timm
import torch
from helpers import ellipse
from safetensors.torch import load_file
from torch.utils.flop_counter import FlopCounterMode

from ivusflow.models import mask_predictor, networks, training
from ivusflow.models.card import SCREEN, STARTER, WEIGHTS, Card
from ivusflow.models.examples import Example, simulated_examples
from ivusflow.models.hard_set import KINDS, hard_examples
from ivusflow.models.job import CHECKPOINT, Job
from ivusflow.models.predictor import load_predictor
from ivusflow.models.recipe import RECIPES, load_recipe
from ivusflow.models.scoring import predict, score
from ivusflow.models.voting import Borders
from ivusflow.vessel.contours import area, fill
from ivusflow.vessel.errors import UsageError

SMALL = {
    "size_px": 32,
    "width": 4,
    "token_width": 32,
    "patches": (2, 2, 1, 1),
    "batch": 2,
    "steps": 2,
    "pretrained": False,
}
VARIANTS = [
    *((name, {}) for name in RECIPES),
    ("post-ivus", {"network": "st-unet", "lumen_encoder": "alignment", "both_labels": False}),
    ("post-ivus", {"network": "unet", "loss": "boundary+dice", "discriminator_sees_image": True}),
]


def trained(recipe, folder):
    Job(recipe).write(folder)
    training.train(folder)
    Card("test", recipe, "simulated frames").write(folder)
    shutil.copytree(STARTER, folder / SCREEN)
    return folder


@pytest.mark.parametrize(("name", "changes"), VARIANTS)
def test_every_recipe_trains_saves_loads_and_runs(name, changes, tmp_path):
    model = trained(
        recipe := RECIPES[name].changed(SMALL | changes | {"learning_rate": 0.05, "schedule": "constant"}), tmp_path
    )
    torch.manual_seed(0)
    untrained = dict(networks.build(recipe).named_parameters())
    moved = [
        not torch.equal(each, untrained[key].half().float()) for key, each in networks.load(model).named_parameters()
    ]
    assert np.mean(moved) > 0.9
    for _, found in predict(model, islice(simulated_examples(0, vessels_only=True), 2)):
        assert found.contours_mm.shape == (2, 128, 2) and 0 < area(found.contours_mm[0]) < area(found.contours_mm[1])


def test_frames_taken_together_as_on_a_gpu_get_the_borders_that_they_get_one_by_one(tmp_path, monkeypatch):
    model, rng = trained(RECIPES["post-ivus"].changed(SMALL), tmp_path), np.random.default_rng(0)
    block = np.zeros((5, 200, 200, 7), np.uint8)
    for frame in block:
        frame[fill(ellipse(*rng.uniform(30, 60, 2), rng.uniform(80, 120, 2)), (200, 200))] = 255
    predictor, found = load_predictor(model, torch.device("cpu")), []
    predictor.networks = {"lumen": lambda image: image[:, :1], "eem": lambda image: image[:, :1]}
    for frames in (1, 3):
        monkeypatch.setitem(mask_predictor._FRAMES, "cpu", frames)
        found.append(Borders.join(predictor.views([block], np.full(2, 5.0), np.full(2, 0.05))).contours_mm)
    assert found[0] == pytest.approx(found[1], abs=1e-6)
    assert area(found[1][:, :, 1]).T / (0.05**2 * (block[..., 0] > 0).sum((1, 2))) == pytest.approx(1, abs=0.08)


def test_the_full_size_post_ivus_takes_a_step_and_segments_real_frames(real_data, tmp_path):
    frame = cv2.imread(real_data / "lad-nirs" / "0800.jpg", cv2.IMREAD_GRAYSCALE)
    real = Example([frame] * 5, np.full(2, 0.0227), np.full(2, 239.5 * 0.0227), None, None, None)
    one_view = RECIPES["post-ivus"].changed({"ten_views": False, "votes": (), "batch": 1, "steps": 1})
    model = trained(one_view, tmp_path)
    for size_px in (480, 384):
        recipe = one_view.changed({"size_px": size_px})
        Card("test", recipe, "").write(model)
        if size_px == 384:  # A smaller picture has fewer tokens, and so other windows.
            shutil.rmtree(model)
            trained(recipe, model)
        ((_, found),) = predict(model, [real])
        assert np.isfinite(found.contours_mm).all() and area(found.contours_mm[0]) < area(found.contours_mm[1])


def test_the_networks_have_their_papers_sizes():
    def millions(recipe, name):
        with torch.device("meta"):
            return sum(each.numel() for each in networks.build(recipe)[name].parameters()) / 1e6

    assert millions(RECIPES["post-ivus"], "lumen") == pytest.approx(42, rel=0.05)
    assert millions(RECIPES["post-ivus"].changed({"network": "unet"}), "eem") == pytest.approx(8, rel=0.05)
    assert len(networks.build(RECIPES["deep-unet"].changed({"width": 1}))["both"].blocks) == 9


def test_the_starter_is_small_and_cheap():
    with FlopCounterMode(display=False) as counter:
        networks.load(STARTER)["both"].eval()(torch.zeros(1, 4, 128, 112))
    assert counter.get_total_flops() < 1e9 and (STARTER / WEIGHTS).stat().st_size < 10e6


def test_the_deep_unet_takes_the_layers_of_vgg16_that_fit():
    vgg, network = (
        timm.create_model("vgg16", features_only=True),
        networks.build(RECIPES["deep-unet"].changed({"size_px": 32}))["both"],
    )
    network.start_from(vgg)
    assert torch.equal(network.blocks[1][3].weight, vgg["features_2"].weight)
    assert torch.equal(network.blocks[3][0].weight, vgg["features_10"].weight)


def test_the_deep_unets_rate_falls_to_a_tenth_every_2000_steps():
    assert [training.learning_rate(RECIPES["deep-unet"], step, 0) for step in (1999, 2000, 4000)] == pytest.approx(
        [1e-3, 1e-4, 1e-5]
    )


def test_training_goes_on_from_its_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_checkpoint_gap_s", lambda _: 0)
    for steps in (2, 3):
        Job(RECIPES["deep-unet"].changed(SMALL | {"steps": steps})).write(tmp_path)
        training.train(tmp_path)
    saved = load_file(tmp_path / CHECKPOINT)
    assert saved["step"] == saved["optimiser.0.step"] == 3


def test_two_ranks_under_torchrun_give_the_gradients_of_one(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        options = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free.getsockname()[1]}"]
    command = [sys.executable, "-m", "torch.distributed.run", *options, rank_gradients.__file__, tmp_path / "two"]
    subprocess.run(command, check=True, timeout=300, env=os.environ | {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1)})
    subprocess.run([sys.executable, rank_gradients.__file__, tmp_path / "one"], check=True, timeout=300)
    one, two = load_file(tmp_path / "one"), load_file(tmp_path / "two")
    assert any("critics" in name for name in one)
    for name in one:
        assert (one[name] - two[name]).norm() <= 1e-8 * one[name].norm() + 1e-12, name


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("widht = 3", "widht"),
        ('loss = "l2"', "tversky"),
        ('batch = "8"', "int"),
        ("votes = [5, 7]", "votes"),
        ("batch", "TOML"),
    ],
)
def test_a_wrong_recipe_is_refused_with_the_cause(tmp_path, text, words):
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(UsageError, match=words):
        load_recipe(tmp_path / "own.toml")


def test_the_hard_set_is_frozen_and_the_starter_holds_on_a_sample_of_it():
    sample = [example for kind in KINDS for example in hard_examples(kind, 3)]
    totals = sum(area(each.lumen_mm) for each in sample), sum(each.frames[2].mean() for each in sample)
    assert totals == pytest.approx((196.524, 1644.43), rel=1e-4), (
        "The simulator has changed, and scores on the hard set with it."
    )
    scores = score(predict(STARTER, sample))
    assert min(scores["lumen_jaccard"], scores["eem_jaccard"]) > 0.88
