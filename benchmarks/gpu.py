"""Speed on a GPU, and its agreement with the CPU. It needs only torch, timm and OpenCV, on Python 3.12 or later.

mkdir /tmp/site && ln -s "$PWD" /tmp/site/ivusflow && PYTHONPATH=/tmp/site python benchmarks/gpu.py
"""

import argparse
import json
import multiprocessing
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from ivusflow.models.card import SCREEN, STARTER, Card, encoders_of
from ivusflow.models.devices import choose_device
from ivusflow.models.encoders import encode
from ivusflow.models.examples import Example, example_of
from ivusflow.models.job import DONE, Job
from ivusflow.models.labelled import TRAIN, save_example
from ivusflow.models.predictor import load_predictor
from ivusflow.models.recipe import load_recipe
from ivusflow.models.simulator.anatomy import Artery
from ivusflow.models.simulator.console import Console
from ivusflow.models.simulator.pullback import Protocol, Pullback
from ivusflow.models.training import train
from ivusflow.models.voting import Borders, vote
from ivusflow.vessel.contours import area


def measure(model: Path, examples: list[Example], device: torch.device, repeats: int) -> None:
    first, recipe, encoders = examples[0], Card.read(model).recipe, encoders_of(model)
    block = np.stack([encode(encoders, each.frames, first.catheter_mm / first.pixel_mm) for each in examples])

    def fused(on: torch.device, blocks: list[np.ndarray]) -> tuple[np.ndarray, float]:
        predictor, began = load_predictor(model, on), time.perf_counter()
        found = vote(Borders.join(predictor.views(blocks, first.catheter_mm, first.pixel_mm)), recipe.votes)
        return area(found.contours_mm), time.perf_counter() - began

    fused(device, [block])
    areas, taken_s = fused(device, [block] * repeats)
    apart = np.abs(areas[:2] / fused(torch.device("cpu"), [block[:2]])[0] - 1).max()
    print(f"{recipe.name}: {len(areas) / taken_s:.1f} frames/s, and areas within {100 * apart:.3f}% of the CPU's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--recipe", default="post-ivus")
    parser.add_argument("--minutes", type=float, default=3)
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    device, recipe = choose_device(arguments.device), load_recipe(arguments.recipe)
    console, gpu = Console.random(rng, size_px=480), device.type == "cuda"
    examples = [example_of(Pullback(rng, Artery(rng, 1), console, Protocol(5))) for _ in range(32)]
    measure(STARTER, examples, device, 30 if gpu else 1)
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder)
        Job(recipe.changed({"learning_rate": 5e-4}), arguments.minutes, arguments.device).write(model)
        for number, example in enumerate(examples):
            save_example(model / TRAIN / f"{number}.npz", example)
        train(model)
        rate = json.loads((model / DONE).read_bytes())["examples_seen"] / 60 / arguments.minutes
        print(f"{recipe.name} trains on {rate:.1f} images/s")
        Card(recipe.name, recipe, "a few simulated frames").write(model)
        shutil.copytree(STARTER, model / SCREEN)
        measure(model, examples, device, 4 if gpu else 1)


if __name__ == "__main__":
    multiprocessing.set_start_method("forkserver")  # as from Python 3.14; OpenCV's threads do not survive a fork
    main()
