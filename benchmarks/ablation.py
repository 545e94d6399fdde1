"""POST-IVUS's ablations: each row is trained, and then scored on subjects that it never saw.

    python benchmarks/ablation.py STUDY_OR_IVUS_2011 --out WORK [--recipe FILE] [--minutes N]

Rows are named as in the paper: Dis. is the discriminator, and TF the temporal constraint with the ten-view vote.
Those that are done are kept in WORK, so the same command goes on after a kill.
"""

import argparse
import shutil
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from ivusflow.models.card import SCREEN, STARTER, Card
from ivusflow.models.job import CHECKPOINT, DONE, Job
from ivusflow.models.labelled import HELD_OUT, TRAIN, example_files, load_example
from ivusflow.models.recipe import load_recipe
from ivusflow.models.scoring import predict, score
from ivusflow.models.training import train
from ivusflow.storage.files import digest, scratch
from ivusflow.storage.study_folder import STUDY_FILE, Study
from ivusflow.storage.tables import write_table
from ivusflow.study import export_ivus2011
from ivusflow.study.split import split_subjects
from ivusflow.study.training_data import export_labels, find_labels

_LOSSES = ("boundary", "boundary+dice", "iou", "cross-entropy", "tversky", "dice", "l1")
_ONE_VIEW = {"temporal_constraint": False, "ten_views": False, "votes": ()}


def rows() -> Iterator[tuple[str, dict[str, object]]]:
    """Tables 2, 3, 5 and 6. A row scores both borders; the EEM's network is always shown one frame."""
    plain = {"network": "unet", "lumen_encoder": "one-frame", "adversarial_lambda": 0} | _ONE_VIEW
    for loss in _LOSSES:
        yield f"unet, {loss}", plain | {"loss": loss}
    for weight in (10, 50):
        yield f"unet + Dis. with lambda {weight}", plain | {"adversarial_lambda": weight}
    for encoder in ("three-frame", "alignment", "persistence"):
        for network, judged, fused in product(("unet", "st-unet", "str-unet"), (False, True), (False, True)):
            changes = {"network": network, "lumen_encoder": encoder} | ({} if fused else _ONE_VIEW)
            name = f"{network}{' + Dis.' * judged}{' + TF' * fused}, {encoder}"
            yield name, changes | ({} if judged else {"adversarial_lambda": 0})
        yield (
            f"unet + Dis. + TF, {encoder}, one label",
            {"network": "unet", "lumen_encoder": encoder, "both_labels": False},
        )


def export(source: Path, folder: Path) -> None:
    if not (source / STUDY_FILE).exists():
        export_ivus2011(source, folder)
        return
    labels = find_labels([source])
    split = split_subjects((each.case for each in labels), filter(None, [Study(source).split.read()]))
    for each in labels:
        if each.case.id in split.held_out:
            export_labels(each.for_scoring(), folder / HELD_OUT)
        elif each.case.id in split.trained:
            export_labels(each, folder / TRAIN)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--recipe", default="post-ivus", help="the recipe that each row changes")
    parser.add_argument("--minutes", type=float, help="for each row, instead of the recipe's epochs")
    arguments, results = parser.parse_args(), []
    work, base = arguments.out.resolve(), load_recipe(arguments.recipe)
    if not (data := work / "data").exists():
        with scratch(work) as partial:
            export(arguments.source, partial)
            if not all(example_files(partial / part) for part in (TRAIN, HELD_OUT)):
                parser.error("It takes labelled pullbacks of at least four subjects.")
            partial.replace(data)
    for name, changes in rows():
        recipe = base.changed(changes)
        # Rows that differ only in how they fuse share one training.
        job = Job(recipe.changed(_ONE_VIEW), arguments.minutes)
        if not ((model := work / digest(job)) / DONE).exists():
            job.write(model)
            if not (model / TRAIN).exists():
                (model / TRAIN).symlink_to(data / TRAIN)
            train(model)
            (model / CHECKPOINT).unlink(missing_ok=True)
        shutil.copytree(STARTER, model / SCREEN, dirs_exist_ok=True)
        Card(name, recipe, arguments.source.name).write(model)
        scores = score(predict(model, map(load_example, example_files(data / HELD_OUT))))
        results.append({"row": name} | scores)
        write_table(work / "ablation.csv", list(results[0]), results)
        print(f"{name:44}{scores['lumen_jaccard']:8.3f}{scores['eem_jaccard']:8.3f}", flush=True)


if __name__ == "__main__":
    main()
