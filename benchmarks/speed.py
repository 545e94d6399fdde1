"""The product beside its baselines, as ratios within one run.

    python benchmarks/speed.py [pullback] [segmenter] [alignment] [commands] [training]

With IVUSFLOW_TEST_DATA set, the first three use real frames.
"""

import shutil
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import torch
from common import LAD, command, lad_files, real_data, seconds, simulated_file, table, write_manifest
from dynamic_network_architectures.architectures.unet import PlainConvUNet
from pydicom.pixels import iter_pixels
from torch import nn

from ivusflow import flows, study
from ivusflow.models.card import STARTER, encoders_of
from ivusflow.models.encoders import best_turns_deg, encode, turned
from ivusflow.models.predictor import load_predictor
from ivusflow.models.voting import Borders, vote
from ivusflow.storage.dicom_writer import encode_jpeg, write_pullback
from ivusflow.vessel.overlays import find_overlays, sample_pairs


def decode_s(path: Path) -> float:
    return seconds(deque, iter_pixels(path, decoding_plugin="pillow"), 0)


def copies(work: Path, count: int) -> list[Path]:
    """Colour JPEG DICOM files of one pullback. Each starts a frame later, and so is a pullback of its own."""
    paths = [work / f"copy-{k}.dcm" for k in range(count)]
    if not (data := real_data()):
        return [simulated_file(path, 1675, 480, fps=20, first=k) for k, path in enumerate(paths)]
    jpegs = [encode_jpeg(cv2.imread(file)) for file in lad_files(data)]
    for k, path in enumerate(paths):
        write_pullback(path, jpegs[k:], **LAD)
    return paths


def stored_frames(work: Path) -> np.ndarray:
    """That pullback's frames, grey and masked, as the encoders get them."""
    frames = np.stack([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in iter_pixels(copies(work, 1)[0])])
    mask = find_overlays([(frames[a], frames[b]) for a, b in sample_pairs(len(frames))])
    for frame in frames:
        mask.apply(frame, frame)
    return frames


def pullback(work: Path) -> None:
    paths = copies(work, 5)
    baseline_s = min(map(decode_s, paths[:2]))
    one, two, five = (seconds(command, "run", *paths[:count], "--out", work / str(count)) for count in (1, 2, 5))
    print(f"pydicom decodes the file in {baseline_s:.1f} s. In those units, a run of one pullback takes", end=" ")
    print(f"{one / baseline_s:.2f},\na second adds {(two - one) / baseline_s:.2f},", end=" ")
    print(f"and each of four more adds {(five - one) / 4 / baseline_s:.2f}")


def nnunet() -> nn.Module:
    """The 2D network that nnU-Net plans for a patch of 512 x 512."""
    widths, options = [32, 64, 128, 256, 512, 512, 512, 512], {"conv_bias": True, "nonlin": nn.LeakyReLU}
    options |= {"norm_op": nn.InstanceNorm2d, "norm_op_kwargs": {"affine": True}, "nonlin_kwargs": {"inplace": True}}
    return PlainConvUNet(1, 8, widths, nn.Conv2d, 3, [1] + [2] * 7, 2, 3, 2, **options)


def segmenter(work: Path) -> None:
    frames, network = stored_frames(work), nnunet().eval()
    pixel_mm, centre_px = np.full(2, LAD["pixel_mm"]), np.full(2, (frames.shape[1] - 1) / 2)
    encoders = encoders_of(STARTER)
    encoded = np.stack([encode(encoders, frames[k : k + 5], centre_px) for k in range(0, 1600, 10)])
    predictor, image = load_predictor(STARTER, torch.device("cpu")), torch.randn(1, 1, 512, 512)

    def ours() -> None:
        vote(Borders.join(predictor.views(np.split(encoded, 5), centre_px * pixel_mm, pixel_mm)))

    @torch.inference_mode()
    def theirs() -> None:
        sum(network(image.flip(axes)).flip(axes) for axes in ((), (2,), (3,), (2, 3))).argmax(1)

    ours_s, theirs_s = np.min([(seconds(ours) / len(encoded), seconds(theirs)) for _ in range(3)], axis=0)
    print(
        f"segmentation with fusion: {theirs_s / ours_s:.0f} times nnU-Net's frames a second ({1 / ours_s:.0f}), float32"
    )


def alignment(work: Path) -> None:
    frames = stored_frames(work)
    centre_px, angles = np.full(2, (frames.shape[1] - 1) / 2), np.linspace(-20, 20, 81)
    fives, searched = [frames[k : k + 5] for k in range(0, len(frames) - 5, 13)], []

    def search() -> None:
        for a, b in (pair for five in fives for pair in pairwise(five)):
            errors = [cv2.norm(turned(a, centre_px, angle), b, cv2.NORM_L2SQR) for angle in angles]
            searched.append(angles[np.argmin(errors)])

    search_s = seconds(search)
    whole_s = min(seconds(deque, (encode(["alignment"], five, centre_px) for five in fives), 0) for _ in range(3))
    same = np.abs(np.ravel([best_turns_deg(five, centre_px) for five in fives]) - searched) <= 0.5
    print(f"the whole alignment encoder is {search_s / whole_s:.0f} times as fast as the search over 81 rotations;")
    print(f"their angles are within half a degree on {100 * same.mean():.1f}% of {len(same)} pairs")


def commands(work: Path) -> None:
    bare_s = seconds(subprocess.run, [sys.executable, "-c", "import pydicom"])
    print(f"--help takes {seconds(command, '--help') / bare_s:.2f} times as long as importing pydicom")
    flows.run(simulated_file(work / "warm.dcm", 100, 256), work / "warm")
    for count, size_px in ((400, 256), (3000, 512)):
        paths = [simulated_file(work / f"{count}-{visit}.dcm", count, size_px, visit=visit) for visit in range(2)]
        manifest = write_manifest(work / "manifest.csv", zip(paths, "AA", ("baseline", "follow-up"), strict=True))
        baseline_s = sum(map(decode_s, paths))
        print(f"Two visits of {count} frames of {size_px} px, in units of pydicom's {baseline_s:.1f} s to decode them")
        print(f"  {'':20}{'command':>10}{'function':>10}")
        typed, called = (_steps(manifest, work / f"{count}-{way}", way) for way in range(2))
        for name in typed:
            print(f"  {name:20}" + "".join(f"{each[name] / baseline_s:10.2f}" for each in (typed, called)))


def _steps(manifest: Path, work: Path, way: int) -> dict[str, float]:
    """The time of each step, as a command if `way` is 0 and otherwise as a function."""
    root, out, times = work / "study", work / "out", {}

    def step(name: str, words: tuple[object, ...], function: Callable[[], object]) -> None:
        times[name] = seconds(function) if way else seconds(command, *words)

    run = ("run", manifest, "--out", root), partial(flows.run, manifest, root)
    step("run --check", (*run[0], "--check"), partial(study.check, manifest, root))
    step("run", *run)
    step("run, nothing new", *run)
    shutil.rmtree(root / "matches")
    step("match again", *run)
    step("status", ("status", root), partial(study.status, root))
    for form in ("png", "nifti", "echoplaque", "holorama", "xlsx"):
        step(f"export {form}", ("export", root, "--format", form, "--out", out), partial(study.export, root, form, out))
    first = table(root, "pullbacks")[0]["pullback"]
    for form, file in (("png", out / first), ("nifti", out / f"{first}_seg.nii.gz"), ("xml", out / f"{first}.xml")):
        words = ("import", root, first, file, "--reader", form)
        step(f"import {form}", words, partial(study.import_contours, root, first, file, form))
    step("evaluate", ("evaluate", root, "--reference", "png"), partial(study.evaluate, root, "png"))
    step("verify", ("verify", root), partial(study.verify, root))
    step("lock", ("lock", root, "--allow-unreviewed"), partial(study.lock, root, allow_unreviewed=True))
    return times


def training(work: Path) -> None:
    network, images = nnunet(), torch.randn(2, 1, 512, 512)
    theirs = len(images) / min(seconds(lambda: network(images).mean().backward()) for _ in range(2))
    taken_s = seconds(command, "train", "--out", work / "model", "--from", "starter", "--minutes", 0.5)
    ours = study.model_card(work / "model").examples_seen / 30
    print(f"training, with its simulation: {ours / theirs:.0f} times nnU-Net's images a second ({ours:.0f});", end=" ")
    print(f"the command adds {taken_s - 30:.0f} s to start and to score")


if __name__ == "__main__":
    parts = {each.__name__: each for each in (pullback, segmenter, alignment, commands, training)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))
