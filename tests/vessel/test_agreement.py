import numpy as np
import pytest
from helpers import ellipse

from ivusflow.vessel.agreement import compare_contours, icc, mean_iou, williams_index
from ivusflow.vessel.ancova import ancova


def test_concentric_circles():
    found = compare_contours(ellipse(2.2), ellipse(2))
    assert (found.jaccard, found.dice, found.pad_pct) == pytest.approx((4 / 4.84, 8 / 8.84, 21), rel=0.003)
    assert (found.hausdorff_mm, found.mean_distance_mm) == pytest.approx((0.2, 0.2), rel=0.003)


def test_the_papers_distances_run_one_way():
    square, spiked = (
        np.array([[0, 0], [4, 0], [4, 4], [0, 4.0]]),
        np.array([[0, 0], [4, 0], [4, 1.9], [7, 2], [4, 2.1], [4, 4], [0, 4.0]]),
    )
    assert compare_contours(spiked, square).paper_hausdorff_mm == pytest.approx(3, abs=0.05)
    missed = compare_contours(square, spiked)
    assert (missed.paper_hausdorff_mm, missed.hausdorff_mm) == pytest.approx((0.1, 3), abs=0.05)
    assert missed.paper_mean_distance_mm == pytest.approx(1.5 * 6 / 21.8, abs=0.01)


def test_mean_iou_counts_the_background():
    assert mean_iou(np.array([0, 0, 1, 1, 2, 2]), np.array([0, 1, 1, 1, 2, 0])) == pytest.approx(
        (1 / 3 + 2 / 3 + 1 / 2) / 3
    )


def test_icc_of_shrout_and_fleisss_example():
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert icc(np.array(ratings, float)) == pytest.approx(0.29, abs=0.005)


@pytest.mark.parametrize(
    ("values", "agreement", "index"), [((93.0, 93.0, 92.3), True, 1.007), ((167.3, 169.2, 198.9), False, 1.182)]
)
def test_williams_index_of_the_papers_table_7(values, agreement, index):
    table = np.zeros((3, 3, 4))
    table[0, 1], table[0, 2], table[1, 2] = values
    assert williams_index(table, agreement=agreement) == pytest.approx([index] * 3, abs=0.001)


def test_williams_interval_is_as_wide_as_the_index_varies():
    rng = np.random.default_rng(0)
    index, low, high = np.array([williams_index(rng.gamma(4, 1, (3, 3, 80)), agreement=False) for _ in range(400)]).T
    assert np.mean(high - low) == pytest.approx(2 * 1.96 * index.std(), rel=0.1)


@pytest.mark.parametrize("most_vessels", [1, 3])
def test_the_ancovas_interval_covers_the_true_effect(most_vessels):
    rng, covered = np.random.default_rng(most_vessels), []
    for _ in range(1000):
        subject = np.repeat(np.arange(30), rng.integers(1, most_vessels + 1, 30))
        baseline = rng.normal(40, 6, 30)[subject] + rng.normal(0, 4, len(subject))
        change = (
            -(subject % 2) - 0.1 * (baseline - 40) + rng.normal(0, 1.5, 30)[subject] + rng.normal(0, 1, len(subject))
        )
        effect = ancova(
            subject.tolist(), np.where(subject % 2, "drug", "placebo").tolist(), baseline, change, "placebo"
        )["drug"].difference
        covered.append(effect.low < -1 < effect.high)
    print(f"covered {np.mean(covered):.1%}")
    assert 0.93 <= np.mean(covered) <= 0.97
