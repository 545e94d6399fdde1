"""The corrections that a reader makes by hand. Frames count from 0. Each gives the edit that undoes it."""

from dataclasses import replace
from typing import Literal

import numpy as np
from msgspec import Struct

from ..storage.entries import BORDERS, Border, Points, Range, Read, Tracing
from ..storage.study_folder import Pullback
from ..vessel.contours import area
from ..vessel.errors import UsageError
from .analysis import analyse
from .reads import Draft, Outdated, checked, drafting
from .stages import Plan


class Draw(Struct, tag="draw"):
    frame: int
    border: Border
    points: Points | None  # None gives the border back to the model
    carried: bool = False


class Mark(Struct, tag="mark"):
    """Sets the mark, or takes it away if it is there."""

    frame: int
    mark: Literal["calcium", "side_branch"]


class SetRange(Struct, tag="range"):
    range: Range
    withdraw: bool = False


class SetSegment(Struct, tag="segment"):
    segment: tuple[int, int] | None


class MoveBeat(Struct, tag="move"):
    frame: int
    to: int


type Edit = Draw | Mark | SetRange | SetSegment | MoveBeat


def apply_edit(pullback: Pullback, reader: str, edit: Edit, why: str = "") -> Edit:
    what = {Draw: "border drawn", Mark: "frame marked", SetRange: "range set", SetSegment: "segment set"}
    with drafting(pullback, reader, what.get(type(edit), "gated frame moved"), why) as draft:
        plan = Plan.of(pullback)
        if not plan.has_borders:
            raise Outdated("This pullback is being analysed again. Try once the run has reached it.")
        read = draft.read
        match edit:
            case Draw(frame, border, points, carried):
                old = read.tracings.get(frame, Tracing())
                others = [each for each in old.carried if each != border]
                _trace(draft, plan, frame, replace(old, carried=others + [border] * carried, **{border: points}))
                before, after = (_area_text(plan, each) for each in (getattr(old, border), points))
                draft.detail = {"frame": str(frame + 1), "border": border, "before_mm2": before, "after_mm2": after}
                return Draw(frame, border, getattr(old, border), border in old.carried)
            case Mark(frame, mark):
                old = read.tracings.get(frame, Tracing())
                _trace(draft, plan, frame, replace(old, marks=sorted(set(old.marks) ^ {mark})))
                draft.detail = {"frame": str(frame + 1), "mark": mark}
                return edit
            case SetRange(span, withdraw):
                _check_span(plan, span.first, span.last)
                ranges = list(read.ranges)
                if not withdraw:
                    ranges.append(span)
                elif span in ranges:
                    del ranges[-1 - ranges[::-1].index(span)]
                draft.read = replace(read, ranges=ranges)
                verdict = "withdrawn" if withdraw else "restored" if span.included else "left out"
                draft.detail = {verdict: f"frames {span.first + 1} to {span.last + 1}"}
                return SetRange(span, not withdraw)
            case SetSegment(segment):
                if segment:
                    _check_span(plan, *segment)
                draft.read = replace(read, segment=segment)
                draft.detail = {"segment": f"frames {segment[0] + 1} to {segment[1] + 1}" if segment else "all"}
                return SetSegment(read.segment)
            case MoveBeat(frame, to):
                draft.read, draft.detail = _moved(plan, read, frame, to), {"from": str(frame + 1), "to": str(to + 1)}
                return MoveBeat(to, frame)


def _trace(draft: Draft, plan: Plan, frame: int, tracing: Tracing) -> None:
    tracings = draft.read.tracings | {frame: checked(tracing, frame, plan.ingested.count, plan.ingested.shape)}
    if not (tracing.lumen or tracing.eem or tracing.marks):
        del tracings[frame]
    draft.read = replace(draft.read, tracings=tracings)


def _area_text(plan: Plan, points: Points | None) -> str:
    return f"{area(np.array(points) * plan.pixel_mm):.3f}" if points else "the model's"


def _check_span(plan: Plan, first: int, last: int) -> None:
    if not 0 <= first <= last < plan.ingested.count:
        raise UsageError(f"The pullback has no frames {first + 1} to {last + 1}.")


def _moved(plan: Plan, read: Read, frame: int, to: int) -> Read:
    """A frame that the model has not drawn takes over the contours of the one it replaces, for the reader to fit."""
    assert plan.gated
    beats = [read.moved.get(found, found) for found in plan.gated.beats]
    if frame not in beats:
        raise Outdated(f"Frame {frame + 1} is not a gated frame.")
    at = beats.index(frame)
    if not [-1, *beats][at] < to < [*beats, plan.ingested.count][at + 1]:
        raise UsageError("A gated frame stays between the beats on either side of it.")
    found, tracings = plan.gated.beats[at], dict(read.tracings)
    old = next(each for each in analyse(plan, read) if each.index == frame)
    if to not in plan.analysed_frames and to not in tracings:
        tracings[to] = checked(replace(old.tracing, carried=[*BORDERS]), to, plan.ingested.count, plan.ingested.shape)
    if len(tracings.get(frame, Tracing()).carried) == 2:
        del tracings[frame]
    moved = {beat: target for beat, target in (read.moved | {found: to}).items() if beat != target}
    return replace(read, moved=moved, tracings=tracings)
