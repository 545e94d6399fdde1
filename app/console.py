"""What the commands print. Users' text is printed as it is, never as markup."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

lazy from ..flows.running import Outcome
lazy from ..study.checking import Check
lazy from ..study.overview import Status
lazy from ..study.standing import calibration_from
lazy from ..tasks import run

_MOST_LISTED = 10


def say(text: object = "", *, error: bool = False) -> None:
    plain = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "?", str(text))
    stream = sys.stderr if error else sys.stdout
    print(plain.encode(stream.encoding, "replace").decode(stream.encoding), file=stream, flush=True)


@contextmanager
def progress_bars() -> Iterator[run.Progress]:
    """A bar for the cohort, and one for each pullback that is being worked on. Only a terminal is sent them."""
    console, tasks = Console(stderr=True), dict[str, TaskID]()
    columns = TextColumn("{task.description:<18}"), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bars:
        cohort, counts = bars.add_task("finding pullbacks", total=None), [0, 0]

        def report(item: str, stage: str, share: float) -> None:
            if item and stage != "done":
                tasks[item] = tasks[item] if item in tasks else bars.add_task("", total=1)
                bars.update(tasks[item], description=f"  {stage}", completed=share)
            elif stage in ("done", "items"):
                if item in tasks:
                    bars.remove_task(tasks.pop(item))
                counts[:] = (counts[0] + 1, counts[1]) if item else (0, int(share))
                bars.update(
                    cohort, description=f"{counts[0]} of {counts[1]} done", completed=counts[0], total=counts[1]
                )
            else:
                bars.update(cohort, description=stage, completed=share, total=1)

        yield report


def show_outcome(outcome: Outcome) -> None:
    show_status(outcome.status, brief=True)
    for why, count in outcome.skipped.items():
        say(f"Skipped {count} {'file' if count == 1 else 'files'}, listed in sources.csv: {why}")
    for notice in outcome.notices:
        say(notice)
    say(f"Report: {outcome.status.report}")


def show_status(status: Status, *, brief: bool = False) -> None:
    def named(name: str) -> str:
        return f"{name} ({status.titles[name]})" if name in status.titles else name

    def section(heading: str, items: Mapping[str, str] | list[str]) -> None:
        lines = [f"{named(k)}: {items[k]}" if isinstance(items, Mapping) else named(k) for k in items]
        if lines:
            shown = lines[:_MOST_LISTED] if brief else lines
            more = [f"and {len(lines) - len(shown)} more: see ivusflow status"] * (len(shown) < len(lines))
            say("\n  ".join([f"{heading} ({len(lines)}):", *shown, *more]))

    say(f"{len(status.ok)} ok, {len(status.failed)} failed, {len(status.excluded)} excluded; {len(status.new)} new.")
    if status.lock:
        say(f"The study is {status.lock}.")
    section("Failed", status.failed)
    section("Incomplete", status.incomplete)
    section("Pairs without an endpoint", status.without_endpoint)
    if not brief:
        section("New since the run before", status.new)
        section("Excluded", status.excluded)
        section("Awaiting a subject, visit or vessel", status.unlabelled)
        section("Awaiting approval", status.unapproved)
        section("Matches awaiting confirmation", status.unconfirmed)


def show_check(check: Check) -> None:
    for each in check.pullbacks:
        calibration = each.standing.calibration
        values = {"pixel_mm": calibration.pixel_mm and calibration.pixel_mm[0]}
        values |= {name: getattr(calibration, name) for name in ("fps", "speed_mm_s", "beat_mm")}
        facts = [f"{each.frames} frames"] * bool(each.frames) + [f"{k} {v:.4g}" for k, v in values.items() if v]
        origins = calibration_from(each.standing.origins)
        facts += ["gated"] * bool(calibration.gated) + [f"from {origins}"] * bool(origins)
        say("\n  ".join(filter(None, [str(each.path), ", ".join(facts), *(f"! {text}" for text in each.problems)])))
    for path, why in check.skipped.items():
        say(f"{path}\n  skipped: {why}")
    say(f"{len(check.pullbacks)} pullbacks, {sum(bool(each.problems) for each in check.pullbacks)} with remarks.")
    say(f"Draft manifest: {check.draft}")
