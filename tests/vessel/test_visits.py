import pytest

from ivusflow.vessel.visits import baseline_of, visit_key


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("baseline", "12 months"),
        ("BL", "FU"),
        ("pre", "Post"),
        ("week 8", "week 52"),
        ("M6", "1 year"),
        ("V2", "visit 10"),
        ("Day 0", "Annual"),
        ("screening", "follow-up"),
        ("2024-12-01", "2025-01-31"),
        ("week 52", "end of study"),
        ("T0", "T1"),
        ("Visit 1 (Baseline)", "Visit 2 (Week 26)"),
        ("V2 - week 26", "week 52 (V3)"),
        ("first", "second"),
        ("Baseline visit", "78w follow-up"),
    ],
)
def test_names_are_ordered_by_their_meaning(first, later):
    assert baseline_of({later: "", first: ""}) == first


def test_dates_order_what_names_cannot_and_the_alphabet_never_does():
    assert baseline_of({"A": "", "B": ""}) is None
    assert baseline_of({"A": "20260101", "B": "20250101"}) == "B"
    assert baseline_of({"visit 2": "", "week 4": ""}) is None


def test_two_spellings_are_one_visit():
    assert visit_key("Week 52") == visit_key("w52") != visit_key("week 5")
    assert visit_key("Follow-Up") == visit_key("FU") != visit_key("follow-up 2")
    assert visit_key("BL") == visit_key("Visit 1 (baseline)")
