"""Which pullbacks are two visits to one vessel."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..storage.recording import Labels
from ..vessel.visits import baseline_of, meaning, named_before, visit_key
from .cases import Case


@dataclass(frozen=True)
class Pair:
    """A vessel's baseline and one later visit, whose labels these are; or why there is no such pair."""

    labels: Labels
    baseline: Case | None
    later: Case | None
    reason: str = ""
    shared_id: bool = False  # the subject's id is used at another site too

    @property
    def name(self) -> str:
        assert self.baseline and self.later
        return f"{self.baseline.id}-{self.later.id}"


type _Claim = tuple[Labels, Case]


def find_pairs(cases: list[Case]) -> list[Pair]:
    """A vessel with one visit so far has no pair. One whose baseline is missing or in doubt has a reason."""
    subjects: dict[str, list[_Claim]] = defaultdict(list)
    for case in cases:
        for labels in case.standing.claims or (case.standing.labels,):
            if case.status != "excluded" and labels.subject and labels.visit and labels.vessel:
                subjects[labels.subject.casefold()].append((labels, case))
    visits = {case.standing.labels.visit for case in cases} - {""}
    return [pair for claims in subjects.values() for pair in _subject_pairs(claims, visits)]


def _subject_pairs(claims: list[_Claim], cohort_visits: set[str]) -> Iterator[Pair]:
    """One id at two sites is two subjects."""
    sites = {labels.site.casefold() for labels, _ in claims} - {""}
    vessels: dict[tuple[str, str], list[_Claim]] = defaultdict(list)
    for labels, case in claims:
        vessels[labels.site.casefold() if len(sites) > 1 else "", labels.vessel.casefold()].append((labels, case))
    for (site, _), group in vessels.items():
        pairs = list(_vessel_pairs(group, cohort_visits))
        if len(sites) > 1 and not site:
            doubt = "this subject id is used at several sites, and these pullbacks name none"
            pairs = [Pair(labels, None, case, doubt) for labels, case in group]
        for pair in pairs:
            hint = " at this site" if len(sites) > 1 and pair.reason.endswith("no baseline") else ""
            yield replace(pair, reason=pair.reason + hint, shared_id=len(sites) > 1)


def _vessel_pairs(claims: list[_Claim], cohort_visits: set[str]) -> Iterator[Pair]:
    visits: dict[str, list[_Claim]] = defaultdict(list)
    for labels, case in claims:
        visits[visit_key(labels.visit)].append((labels, case))
    named = {group[0][0].visit: group for group in visits.values()}
    first = baseline_of({name: min(case.standing.acquired for _, case in group) for name, group in named.items()})
    doubt = ""
    if first is None:
        doubt = f"the order of the visits {', '.join(sorted(named))} cannot be told from their names or dates"
    elif _follows_another(first, cohort_visits):
        first, doubt = None, "the vessel has no baseline"
    for name in sorted(set(named) - {first}, key=lambda name: _rank(name, named)):
        (labels, later), *_ = named[name]
        if first is None:
            yield Pair(labels, None, later, doubt)
        else:
            baseline = named[first][0][1]
            reason = _doubt(named[first]) or _doubt(named[name]) or _dates_disagree(baseline, later)
            yield Pair(replace(labels, site=labels.site or named[first][0][0].site), baseline, later, reason)


def _follows_another(visit: str, cohort_visits: set[str]) -> bool:
    """Whether this is a later visit by the cohort's own names, so that it cannot stand in for a baseline."""
    kind = meaning(visit).kind
    return kind in ("follow-up", "last") or (
        kind in ("days", "number") and any(named_before(other, visit) for other in cohort_visits)
    )


def _rank(name: str, named: dict[str, list[_Claim]]) -> tuple[int, str, str]:
    return sum(named_before(other, name) for other in named), named[name][0][1].standing.acquired, name


def _doubt(claims: list[_Claim]) -> str:
    (labels, case), ids = claims[0], sorted({case.id for _, case in claims})
    if len(ids) > 1:
        return f"{' and '.join(ids)} are both {labels.visit}; exclude all but one"
    if case.standing.conflict:
        return f"{case.id}: {case.standing.conflict}"
    if case.failure or not case.measured or not case.measured.volumes:
        return f"{case.id}: {case.reason}"
    return ""


def _dates_disagree(baseline: Case, later: Case) -> str:
    if baseline.id == later.id:
        return "both visits are the same frames"
    if later.standing.acquired and later.standing.acquired < baseline.standing.acquired:
        return "by their dates, the later visit was recorded before the baseline"
    return ""
