"""Which subjects a model may be trained on. One who is held out once stays held out."""

from collections.abc import Iterable

from ..storage.entries import Split
from ..storage.files import digest
from .cases import Case

FEWEST_SUBJECTS, _HELD_OUT_SHARE = 4, 0.2


def subject_keys(case: Case) -> set[str]:
    """Its id as well as its subject's digest, so that relabelling moves nobody across the split."""
    claims = case.standing.claims or (case.standing.labels,)
    return {case.id, *(digest(labels.subject.casefold()) for labels in claims if labels.subject)}


def split_subjects(cases: Iterable[Case], earlier: Iterable[Split]) -> Split:
    """A pullback without a subject may be anyone's, so it is never newly held out, nor used if anyone here is."""
    subjects: list[set[str]] = []
    for keys in map(subject_keys, cases):
        joined = [each for each in subjects if each & keys]
        subjects = [each for each in subjects if each not in joined] + [keys.union(*joined)]
    trained, held_out = (
        set[str]().union(*part) for part in zip(((), ()), *((s.trained, s.held_out) for s in earlier), strict=True)
    )
    named = [keys for keys in subjects if len(keys) > 1]
    wanted = max(round(_HELD_OUT_SHARE * len(named)), 1) if len(named) >= FEWEST_SUBJECTS else 0
    fresh = sorted((keys for keys in named if not keys & (trained | held_out)), key=lambda keys: digest(min(keys)))
    held_out = held_out.union(*fresh[: max(wanted - sum(bool(keys & held_out) for keys in named), 0)])
    for keys in named if any(keys & held_out for keys in named) else subjects:
        (held_out if keys & held_out else trained).update(keys)
    return Split(sorted(trained), sorted(held_out))
