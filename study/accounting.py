"""What became of each subject, from received to analysed."""

from collections import defaultdict
from dataclasses import dataclass

from .cases import Case
from .serial import Serial

STEPS = ("received", "with a measured pullback", "with two visits to one vessel", "with an endpoint")


@dataclass(frozen=True)
class Accounts:
    reached: dict[str, int]  # how many subjects got as far as each step
    stopped: list[tuple[str, str]]  # each subject without an endpoint, and why
    unlabelled: int  # pullbacks


def account_for_subjects(cases: list[Case], serials: list[Serial]) -> Accounts:
    sites, by_subject, pairs = defaultdict(set), defaultdict(list), defaultdict(list)
    labelled = [case for case in cases if case.standing.labels.subject]
    for case in labelled:
        sites[case.standing.labels.subject.casefold()] |= {case.standing.labels.site.casefold()} - {""}

    def key(subject: str, site: str) -> tuple[str, str]:
        return subject.casefold(), site.casefold() if len(sites[subject.casefold()]) > 1 else ""

    for case in labelled:
        by_subject[key(case.standing.labels.subject, case.standing.labels.site)].append(case)
    for serial in serials:
        pairs[key(serial.pair.labels.subject, serial.pair.labels.site)].append(serial)
    furthest, stopped = [], []
    for subject, own in by_subject.items():
        step, why = _how_far(own, pairs[subject])
        furthest.append(step)
        if why:
            labels = own[0].standing.labels
            stopped.append((f"{labels.subject} at {labels.site}" if subject[1] else labels.subject, why))
    reached = {name: sum(step >= k for step in furthest) for k, name in enumerate(STEPS)}
    return Accounts(reached, stopped, len(cases) - len(labelled))


def _how_far(cases: list[Case], serials: list[Serial]) -> tuple[int, str]:
    if any(serial.change for serial in serials):
        return 3, ""
    troubles = [f"{case.status}: {case.reason}" for case in cases if case.status != "ok"]
    if len(troubles) == len(cases):
        return 0, "; ".join(dict.fromkeys(troubles))
    if any(not (case.standing.labels.visit and case.standing.labels.vessel) for case in cases):
        troubles.append("a pullback lacks its visit or vessel")
    why = "; ".join(dict.fromkeys([serial.reason for serial in serials] or troubles)) or "one visit so far"
    return 2 if any(serial.pair.baseline for serial in serials) else 1, why
