"""Train a narrow form of a paper's recipe as a lab would, on labelled frames from one console, and score it.

    python benchmarks/narrow_recipes.py post-ivus --minutes 20 --out narrow-model

The frames are simulated, each from another patient. The model that it leaves serves `ivusflow run --model`.
"""

import argparse
import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from ivusflow.models.card import SCREEN, STARTER, Card
from ivusflow.models.examples import Example, example_of, random_protocol
from ivusflow.models.job import Job
from ivusflow.models.labelled import TRAIN, save_example
from ivusflow.models.recipe import load_recipe
from ivusflow.models.scoring import predict, score
from ivusflow.models.simulator.anatomy import Artery
from ivusflow.models.simulator.console import Console
from ivusflow.models.simulator.pullback import Pullback
from ivusflow.models.training import train


def patients(seed: int) -> Iterator[Example]:
    console, rng = Console.random(np.random.default_rng(0), size_px=256, frequency=0.0), np.random.default_rng(seed)
    while True:
        yield example_of(Pullback(rng, Artery(rng, 1), console, random_protocol(rng)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", choices=["post-ivus", "deep-unet"])
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    recipe = load_recipe(Path(__file__).parent / "recipes" / f"narrow-{arguments.recipe}.toml")
    Job(recipe, arguments.minutes).write(arguments.out)
    for number, example in enumerate(islice(patients(1), 2000)):
        save_example(arguments.out / TRAIN / f"{number}.npz", example)
    train(arguments.out)
    shutil.rmtree(arguments.out / TRAIN)
    shutil.copytree(STARTER, arguments.out / SCREEN, dirs_exist_ok=True)
    Card(recipe.name, recipe, "2,000 simulated frames from one 20 MHz console").write(arguments.out)
    scores = score(predict(arguments.out, islice(patients(2), 200)))
    print(f"{recipe.name}: Jaccard {scores['lumen_jaccard']} (lumen) and {scores['eem_jaccard']} (EEM) on 200 others")


if __name__ == "__main__":
    main()
