"""Fuse: one pair of borders for each frame, by a vote of its views."""

import numpy as np

from ..models.card import Card
from ..models.steadying import steady
from ..models.voting import Borders, vote
from ..storage.border_files import load_arrays, save_arrays
from ..study.stages import Plan


def fuse(plan: Plan) -> None:
    assert plan.gated
    if plan.fused_frames == set(plan.viewed_frames()):
        return
    recipe = Card.read(plan.pullback.study.model).recipe
    frames, arrays = load_arrays(plan.pullback.views)
    fused = vote(Borders(**arrays), recipe.votes)
    if recipe.steady and plan.gated.beats:
        beats = np.searchsorted(frames, plan.gated.beats)
        steadied = steady(fused[beats], recipe.label_spread_mm)
        fused.contours_mm[beats], fused.findings[beats] = steadied.contours_mm, steadied.findings
    save_arrays(plan.pullback.borders, plan.borders_key, frames, vars(fused.compact()))
