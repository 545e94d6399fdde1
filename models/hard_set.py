"""A seeded set of simulated frames of the kinds that segmenters get wrong. Training never draws these seeds."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ..vessel.contours import area
from ..vessel.findings import Finding
from .examples import Example, example_of, random_protocol
from .simulator.anatomy import Artery
from .simulator.console import Console
from .simulator.pullback import Pullback

FRAMES_A_KIND = 40
_SEED = 20270105


def _arc_deg(example: Example, finding: Finding) -> float:
    return 360 * example.findings[finding.row].mean()


def _has_halo(pullback: Pullback) -> bool:
    return bool((pullback.console.ring_down[:, 1] > 0.07).any())


def _touches_wall(example: Example) -> bool:
    return float(np.linalg.norm(example.lumen_mm - example.catheter_mm, axis=1).min()) < 0.6


_Test = tuple[Callable[[Pullback], bool], Callable[[Example], bool]]

# For each kind, a quick test of the draw and then a test of the frame.
KINDS: dict[str, _Test] = {
    "calcium": (
        lambda p: any(each.calcified for each in p.artery.section(0).deposits),
        lambda e: 45 <= _arc_deg(e, Finding.SHADOW) <= 150,
    ),
    "side branch": (
        lambda p: any(each.branch for each in p.artery.section(0).pools),
        lambda e: _arc_deg(e, Finding.SIDE_BRANCH) >= 15,
    ),
    "stent": (lambda p: p.artery.section(0).stent_mm is not None, lambda e: _arc_deg(e, Finding.STENT) > 0),
    "bright blood": (lambda p: p.tissue.blood > max(p.tissue.plaque - 0.12, 0.35), lambda _: True),
    "bright plaque": (lambda p: p.tissue.plaque > p.tissue.adventitia - 0.15, lambda _: True),
    "ring-down at the wall": (_has_halo, _touches_wall),
    "small lumen": (lambda p: p.artery.section(0).lumen_mm.mean() < 1.05, lambda e: float(area(e.lumen_mm)) < 3),
    "large vessel": (lambda p: p.artery.section(0).eem_mm.mean() > 2.7, lambda e: float(area(e.eem_mm)) > 24),
    "wire": (lambda p: p.console.wire and p.tissue.wire[3] > 0.45, lambda _: True),
}


def hard_examples(kind: str, count: int = FRAMES_A_KIND) -> Iterator[Example]:
    """Frames of one kind. None is shadowed over 150 degrees, past which nobody could draw its EEM."""
    rng = np.random.default_rng([_SEED, list(KINDS).index(kind)])
    likely, shown = KINDS[kind]
    while count:
        protocol = replace(random_protocol(rng), frames=int(rng.choice([1, 5])))
        pullback = Pullback(rng, Artery(rng, 1), Console.random(rng), protocol)
        if likely(pullback) and shown(example := example_of(pullback)) and _arc_deg(example, Finding.SHADOW) <= 150:
            count -= 1
            yield example
