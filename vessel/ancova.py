"""Comparing a trial's arms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from statsmodels.regression.linear_model import OLS


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    p: float


@dataclass(frozen=True)
class Arm:
    subjects: int
    change: Estimate  # at the mean baseline
    difference: Estimate | None  # from the control; None for the control itself


def ancova(
    subjects: Sequence[object], arms: Sequence[str], baseline: Sequence[float], change: Sequence[float], control: str
) -> dict[str, Arm] | None:
    """Change on arm and baseline, with one row for each vessel. None if too few subjects leave no error to estimate.

    A subject's vessels are not independent, and it is subjects who are randomised, so each enters as their mean.
    """
    number = {subject: k for k, subject in enumerate(dict.fromkeys(subjects))}
    of = np.array([number[subject] for subject in subjects], int)
    names = [control, *sorted(set(arms) - {control})]
    columns = [*(np.equal(arms, name) for name in names), baseline, change]
    *members, start, moved = (np.bincount(of, np.array(column, float)) / np.bincount(of) for column in columns)
    design = np.column_stack([*members, start - start.mean()])
    if len(names) < 2 or len(design) <= design.shape[1] or np.linalg.matrix_rank(design) < design.shape[1]:
        return None
    fit, picks = OLS(moved, design).fit(), np.eye(design.shape[1])

    def estimate(contrast: np.ndarray) -> Estimate:
        test = fit.t_test(contrast)
        return Estimate(*(float(each) for each in np.hstack([test.effect, *test.conf_int(), test.pvalue])))  # pyright: ignore

    return {
        name: Arm(int(members[k].sum()), estimate(picks[k]), estimate(picks[k] - picks[0]) if k else None)
        for k, name in enumerate(names)
    }
