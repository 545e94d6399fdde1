"""The command line. Each command is a thin call of a function in `ivusflow.flows` or `ivusflow.study`."""

import os
import signal
import sys
import threading
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

from .. import flows
from .. import study as studies
from ..tasks.children import end_children
from ..vessel.errors import PassingFault, PullbackError, UsageError
from . import model_commands
from .console import progress_bars, say, show_check, show_outcome, show_status
lazy from ..flows.server import flush_records
lazy from .review import serve

app = Typer(
    help="Batch analysis of coronary intravascular ultrasound. For research only.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(model_commands.app, name="models")

Study = Annotated[Path, Argument(metavar="STUDY", help="The study's folder.")]
PullbackId = Annotated[str, Argument(metavar="PULLBACK", help="Its id, as in the tables.")]
Reader = Annotated[str, Option(metavar="NAME", help="The reader whose work this is.")]
Device = Annotated[str, Option(metavar="auto|cpu|cuda[:N]", help="Where the networks run.")]
Reason = Annotated[str, Option(metavar="TEXT", help="Why, for the study's history.")]
_STOP_WITHIN_S = 3


@app.command()
def demo(out: Annotated[Path, Option(metavar="STUDY")] = Path("ivusflow-demo")) -> None:
    """Simulate a small two-arm trial as DICOM, and process it."""
    with progress_bars() as progress:
        outcome = flows.demo(out, progress=progress)
    show_outcome(outcome)
    say("In truth the drug lowers PAV by 3 points against placebo. To see what was measured:")
    say(f"  ivusflow lock {out} --allow-unreviewed")
    say(f"  ivusflow compare {out} --arms {out}/demo/arms.csv --control placebo --out {out}/demo/arms")
    raise Exit(bool(outcome.failed))


@app.command()
def run(
    out: Annotated[Path, Option(metavar="STUDY", help="The study's folder. It is made if it is new.")],
    inputs: Annotated[
        list[Path] | None, Argument(metavar="INPUT...", help="DICOM files, discs, folders, zip archives or manifests.")
    ] = None,
    pixel_mm: Annotated[float | None, Option(help="Pixel size, for pullbacks that lack it.")] = None,
    fps: Annotated[float | None, Option(help="Frames a second, for pullbacks that lack it.")] = None,
    speed_mm_s: Annotated[float | None, Option(help="Pullback speed, for pullbacks that lack it.")] = None,
    gated: Annotated[bool, Option("--gated", help="The frames are already one a heartbeat.")] = False,
    frames: Annotated[Literal["ed", "all"] | None, Option(help="Which to segment. A new study takes ed.")] = None,
    model: Annotated[str | None, Option(metavar="NAME|PATH", help="A new study takes the current model.")] = None,
    device: Device = "auto",
    dask: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler whose workers do the work.")] = None,
    check: Annotated[bool, Option("--check", help="Only list what is found, and write a draft manifest.")] = False,
    redo: Annotated[bool, Option("--redo", help="Analyse every pullback again, and keep the old tables.")] = False,
) -> None:
    """Take pullbacks into a study, and bring its contours, tables and report up to date."""
    if check:
        show_check(studies.check(inputs or [], out, pixel_mm=pixel_mm, fps=fps, speed_mm_s=speed_mm_s, gated=gated))
        return
    with progress_bars() as progress:
        outcome = flows.run(
            inputs or [],
            out,
            pixel_mm=pixel_mm,
            fps=fps,
            speed_mm_s=speed_mm_s,
            gated=gated,
            frames=frames,
            model=model,
            device=device,
            dask=dask,
            redo=redo,
            progress=progress,
        )
    show_outcome(outcome)
    raise Exit(bool(outcome.failed))


@app.command()
def status(study: Study) -> None:
    """Say what is new since the run before, what failed, and what awaits a person."""
    show_status(studies.status(study))


@app.command()
def review(
    study: Study,
    reader: Reader,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any that is free.")] = 0,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
) -> None:
    """Check, correct and approve pullbacks in the browser."""
    serve(study, reader, port=port, browser=browser, announce=lambda url: say(f"Review at {url}\nCtrl-C ends it."))


@app.command("import")
def import_(
    study: Study,
    pullback: PullbackId,
    file: Annotated[Path, Argument(metavar="FILE", help="echoPlaque XML, HolOrama JSON, NIfTI or a folder of masks.")],
    reader: Reader,
) -> None:
    """Take a reader's contours from another tool."""
    imported = studies.import_contours(study, pullback, file, reader)
    say(f"Imported the contours of {imported.frames} frames.")
    if imported.ungated:
        say(f"{imported.ungated} of them are not gated frames, so they have areas and count in no volume.")


@app.command()
def export(
    study: Study,
    format: Annotated[Literal["png", "nifti", "echoplaque", "holorama", "dicom-sr", "xlsx"], Option()],
    out: Annotated[Path, Option(metavar="DIR")],
) -> None:
    """Write the contours or the tables for other tools."""
    exported = studies.export(study, format, out)
    say(f"Exported {len(exported.pullbacks)} pullbacks to {out}.")
    for pullback, why in exported.failed.items():
        say(f"Not exported: {pullback}: {why}")
    raise Exit(bool(exported.failed))


@app.command()
def evaluate(
    study: Study,
    reference: Annotated[list[str], Option(metavar="READER...", help="The readers to compare the model with.")],
    more: Annotated[list[str] | None, Argument(hidden=True)] = None,
) -> None:
    """Compare the model's own contours with readers'."""
    if studies.awaits_model(study):
        with progress_bars() as progress:
            flows.run([], study, progress=progress)
    evaluation = studies.evaluate(study, [*reference, *(more or ())])
    for row in (row for row in evaluation.rows if row["group"] == "all" and "jaccard" in row):
        say(f"{row['reference']}, {row['border']}: Jaccard {row['jaccard']:.3f} over {row['frames']} frames")
    if evaluation.unseen:
        say(f"{evaluation.unseen} traced frames are not counted, since the model has not segmented them.")
    say(f"Page: {evaluation.page}")


@app.command()
def train(
    out: Annotated[Path, Option(metavar="MODEL", help="A new folder for the model.")],
    study: Annotated[list[Path] | None, Argument(metavar="[STUDY...]", help="With none, the simulator.")] = None,
    recipe: Annotated[str | None, Option(metavar="NAME|FILE", help="polar, post-ivus, deep-unet or a file.")] = None,
    start_from: Annotated[str | None, Option("--from", metavar="MODEL", help="Fine-tune this model.")] = None,
    minutes: Annotated[float | None, Option(help="Train for this long, instead of the recipe's steps.")] = None,
    slurm: Annotated[bool, Option("--slurm", help="Train in a SLURM job, and follow it.")] = False,
    sbatch: Annotated[str, Option(metavar="OPTIONS", help="For sbatch, such as '-p gpu --time=8:00:00'.")] = "",
    device: Device = "auto",
) -> None:
    """Train a model on readers' contours. After a kill, the same command resumes."""
    model_commands.log_training()
    options = {"recipe": recipe, "start_from": start_from, "minutes": minutes, "slurm": slurm, "sbatch": sbatch}
    model_commands.show_card(flows.train([*(study or ())], out, device=device, **options))


@app.command()
def approve(
    study: Study, pullbacks: Annotated[list[str], Argument(metavar="PULLBACK...")], reader: Reader, reason: Reason = ""
) -> None:
    """Approve pullbacks as a reader sees them."""
    for pullback in studies.approve(study, pullbacks, reader, reason=reason):
        say(f"{pullback} has another reader of record, so this approval does not reach its results.")


@app.command()
def confirm(
    study: Study,
    pullback: Annotated[str, Argument(metavar="PULLBACK", help="The later visit's id.")],
    reader: Reader,
    landmark: Annotated[list[str] | None, Option(metavar="FRAME:FRAME", help="At baseline and later.")] = None,
) -> None:
    """Confirm how a later visit matches its baseline, or set landmarks."""
    try:
        landmarks = [(int(a), int(b)) for a, b in (each.split(":") for each in landmark or ())]
    except ValueError:
        raise UsageError("A landmark is two frame numbers, such as 120:135.") from None
    studies.confirm_match(study, pullback, reader, landmarks=landmarks or None)


@app.command()
def assign(study: Study, pullback: PullbackId, reader: Reader, reason: Reason) -> None:
    """Make a reader's work a pullback's read of record."""
    studies.assign(study, pullback, reader, reason=reason)


@app.command()
def history(study: Study) -> None:
    """List who changed what, when and why."""
    for event in studies.history_of(study):
        detail = (f"{name}: {value}" for name, value in event.detail.items() if value and name != "read")
        say("  ".join(filter(None, (event.at, event.who, event.what, event.pullback, event.why, *detail))))


@app.command()
def lock(
    study: Study,
    allow_unreviewed: Annotated[bool, Option("--allow-unreviewed", help="It is printed on every result.")] = False,
) -> None:
    """Freeze a study, keep its tables, and print its digest."""
    made = studies.lock(study, allow_unreviewed=allow_unreviewed)
    say(f"Locked{f' with {len(made.unreviewed)} unreviewed' * bool(made.unreviewed)}. Digest: {made.digest}")


@app.command()
def unlock(study: Study, reason: Reason) -> None:
    """Let a locked study be changed again, on the record."""
    studies.unlock(study, reason)
    say("Unlocked.")


@app.command()
def verify(study: Study) -> None:
    """Check every stored hash, and work out every table again from the contours."""
    faults = studies.verify(study)
    say("\n".join(faults) or "The study is whole, and its tables follow from its contours.")
    raise Exit(bool(faults))


@app.command()
def compare(
    study: Study,
    arms: Annotated[Path, Option(metavar="FILE", help="A table with the columns subject and arm.")],
    control: Annotated[str, Option(metavar="ARM")],
    out: Annotated[Path, Option(metavar="DIR")],
    visit: Annotated[str | None, Option(help="Needed if there are several later visits.")] = None,
) -> None:
    """Compare the arms of a locked study by ANCOVA."""
    comparison = studies.compare(study, arms, control, out, visit=visit)
    for row in (row for row in comparison.rows if row["endpoint"] == "pav_change"):
        if "difference" in row:
            interval = f"95% interval {row['difference_low']:+.2f} to {row['difference_high']:+.2f}"
            say(f"Change in PAV, {row['arm']} less {control}: {row['difference']:+.2f} points ({interval})")
        elif "reason" in row:
            say(f"{row['arm']}: {row['reason']}")
    say(f"The study is {comparison.rows[0]['lock']}.\nPage: {comparison.page}")


@app.command()
def deploy(
    study: Annotated[Path | None, Argument(metavar="[STUDY]")] = None,
    inputs: Annotated[list[Path] | None, Argument(metavar="[INPUT...]", help="What the nightly run takes in.")] = None,
) -> None:
    """Register the nightly run and training with the Prefect server that PREFECT_API_URL names."""
    for name, pool in flows.deploy(study, inputs or []).items():
        say(f"{name}: prefect worker start --pool {pool}")


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    code = 0
    try:
        app()
    except SystemExit as done:
        code = int(done.code or 0)
    except KeyboardInterrupt:
        code = 130
    except (UsageError, OSError, PassingFault, PullbackError) as error:
        say(f"ivusflow: {error}", error=True)
        code = 2 if isinstance(error, UsageError) else 1
    if "prefect" in sys.modules:
        flush_records()
    _leave(code)


def _interrupt(*_: object) -> None:
    """Every step survives a kill, so one that is slow to stop is not waited for."""
    timer = threading.Timer(_STOP_WITHIN_S, _leave, [130])
    timer.daemon = True
    timer.start()
    raise KeyboardInterrupt


def _leave(code: int) -> None:
    """At once: taking torch and Prefect down in order costs seconds, and gains nothing."""
    end_children()
    sys.stdout.flush()
    os._exit(code)
