"""Scoring a stored model on labelled frames."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple, fields
from pathlib import Path

import numpy as np

from ..vessel.agreement import Agreement, compare_contours
from .card import Card, Scores, encoders_of
from .devices import choose_device
from .encoders import encode
from .examples import Example
from .predictor import load_predictor
from .voting import Borders, vote


def predict(model: Path, examples: Iterable[Example], device: str = "auto") -> Iterator[tuple[Example, Borders]]:
    """Each example with the model's fused borders for it, taken alone."""
    predictor, encoders = load_predictor(model, choose_device(device)), encoders_of(model)
    votes = Card.read(model).recipe.votes
    for example in examples:
        encoded = encode(encoders, example.frames, example.catheter_mm / example.pixel_mm)
        (views,) = predictor.views([encoded[None]], example.catheter_mm, example.pixel_mm)
        yield example, vote(views, votes)[0]


def score(predictions: Iterable[tuple[Example, Borders]]) -> Scores:
    """The mean of each measure of agreement, as `lumen_jaccard`, `eem_area_bias_mm2` and so on."""
    table = [
        [astuple(compare_contours(*pair)) for pair in zip(found.contours_mm, (e.lumen_mm, e.eem_mm), strict=True)]
        for e, found in predictions
    ]
    names = [f"{border}_{field.name}" for border in ("lumen", "eem") for field in fields(Agreement)]
    return {"frames": len(table)} | dict(zip(names, np.mean(table, axis=0).round(4).ravel().tolist(), strict=True))
