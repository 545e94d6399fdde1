"""Gating by the pictures alone, on simulated pullbacks with known R waves: `python benchmarks/gating.py`."""

from collections import defaultdict
from collections.abc import Iterator

import cv2
import numpy as np

from ivusflow.models.simulator.anatomy import Artery
from ivusflow.models.simulator.console import Console
from ivusflow.models.simulator.pullback import Protocol, Pullback
from ivusflow.vessel.gating import motion, stillest_frames

RHYTHMS = {
    "regular": {},
    "drifting by 25%": {"drift": 0.25},
    "one beat in eight ectopic": {"ectopic": 0.125},
    "atrial fibrillation": {"irregularity": 0.2},
}
RATES_BPM, SECONDS, FPS, WITHIN_S = (40, 55, 70, 85, 105, 130), 16, 30, 0.067


def recordings(seed: int) -> Iterator[tuple[str, Pullback, np.ndarray]]:
    for k, (rhythm, changes) in enumerate(RHYTHMS.items()):
        for rate in RATES_BPM:
            rng = np.random.default_rng([seed, k, rate])
            protocol = Protocol(SECONDS * FPS, FPS, heart_rate_bpm=rate / (1 + changes.get("drift", 0) / 2), **changes)
            pullback = Pullback(rng, Artery(rng, 12), Console.random(rng, size_px=256), protocol)
            small = [cv2.resize(frame.image, (128, 128), interpolation=cv2.INTER_AREA) for frame in pullback]
            yield rhythm, pullback, np.stack(small)


if __name__ == "__main__":
    hits, shuffled = defaultdict(list), []
    for rhythm, pullback, frames in recordings(seed=4):
        beats = stillest_frames(motion([frames]), FPS)
        # A beat that is missed counts against it, as does a frame picked in vain, but not at the very ends.
        picked_s = np.array([]) if beats is None else beats / FPS
        away = np.abs(pullback.r_waves_s[:, None] - picked_s)
        close = away <= WITHIN_S
        inside = [(t > WITHIN_S) & (t < SECONDS - 2 * WITHIN_S) for t in (pullback.r_waves_s, picked_s)]
        wrong = max((~close.any(1) & inside[0]).sum(), (~close.any(0) & inside[1]).sum())
        hits[rhythm] += [True] * close.any(0).sum() + [False] * wrong
        shuffled.append(stillest_frames(motion([np.random.default_rng(0).permutation(frames)]), FPS) is None)
    hits["all"] = [hit for each in hits.values() for hit in each]
    for rhythm, each in hits.items():
        print(f"{rhythm}: {100 * np.mean(each):.1f}% of {len(each)} beats within {1000 * WITHIN_S:.0f} ms")
    print(f"no heartbeat is found in {sum(shuffled)} of {len(shuffled)} shuffled pullbacks")
