"""`ivusflow models`."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from .. import flows, study
from .console import say
lazy from ..models.card import Card, fingerprint
lazy from ..study.model_store import find_model, shortfalls

app = Typer(help="List, show, compare and promote models.", rich_markup_mode=None)
Model = Annotated[str, Argument(metavar="MODEL", help="A name or a folder.")]
_HEADLINES = ("frames", "lumen_jaccard", "eem_jaccard", "lumen_area_bias_mm2", "eem_area_bias_mm2")


@app.callback(invoke_without_command=True)
def default(context: Context) -> None:
    if context.invoked_subcommand is None:
        list_()


@app.command("list")
def list_() -> None:
    """List the models. New studies start with the one that is marked."""
    for name, folder in study.list_models().items():
        card, mark = Card.read(folder), "*" if folder == study.current_model() else " "
        say(f"{mark} {name}  {fingerprint(folder)}  {card.recipe.name}  {card.evaluation}")


@app.command()
def show(model: Model) -> None:
    """Print a model's card."""
    card = study.model_card(model)
    show_card(card)
    say(f"Recipe: {', '.join(f'{name} = {value}' for name, value in asdict(card.recipe).items())}")


@app.command()
def compare(
    model: Model,
    studies: Annotated[list[Path] | None, Argument(metavar="[STUDY...]", help="Score both again on these.")] = None,
    against: Annotated[str | None, Option(metavar="MODEL", help="By default, the current model.")] = None,
) -> None:
    """Set a model's scores beside another's, on the same held-out subjects."""
    rival = find_model(against) if against else study.current_model()
    card = flows.compare_models(model, [*studies], rival=rival) if studies else study.model_card(model)
    if not (scores := card.rivals.get(fingerprint(rival))):
        raise study.UsageError(f"{card.name} has no scores beside {rival.name}. Name the studies to score both on.")
    say(f"{'':22}{card.name:>20}{rival.name:>20}")
    for name in _HEADLINES:
        say(f"{name:22}{scores['own'][name]:>20}{scores['rival'][name]:>20}")
    worse = shortfalls(scores["own"], scores["rival"])
    say(f"{card.name} is worse: {'; '.join(worse)}." if worse else f"{card.name} is no worse.")


@app.command()
def promote(model: Model) -> None:
    """Start new studies with this model, if it is no worse than the current one."""
    say(f"New studies now start with {study.promote(model).name}. Those that have begun keep their own.")


def show_card(card: Card) -> None:
    say(f"{card.name} ({card.recipe.name}), trained on {card.trained_on}; {card.examples_seen:,} examples seen.")
    say(f"Evaluation: {card.evaluation}.")
    for name, scores in card.scores.items():
        say(f"  {name}: {', '.join(f'{key} {scores[key]}' for key in _HEADLINES if key in scores)}")
    say(" ".join(filter(None, (card.limits, card.credit))))


def log_training() -> None:
    log = logging.getLogger("ivusflow.models.training")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
