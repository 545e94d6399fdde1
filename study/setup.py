"""Starting a study, and changing its model or settings."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from ..models.card import Card, fingerprint
from ..storage.files import PARTIAL, remove
from ..storage.records import Settings
from ..storage.study_folder import Study
from ..vessel.errors import UsageError
from . import stages
from .guards import refuse_if_locked, refuse_other_method
from .model_store import copy_model, current_model, find_model


def check_place(study: Study) -> None:
    """A study starts in a new folder, or in one that holds nothing that it would write over."""
    if study.settings.path.exists():
        Study.open(study.root)
    elif study.root.is_file() or any(each.exists() for each in (study.results, study.report, study.sources_csv)):
        raise UsageError(f"{study.root} holds other things, and is not a study. Give --out a new folder.")


def prepare(study: Study, model: str | Path | None, frames: Literal["ed", "all"] | None, *, redo: bool) -> None:
    """Settle the study's model and settings for a run. The caller holds the study's lock on runs."""
    if frames not in ("ed", "all", None):
        raise UsageError(f"frames must be ed or all, not {frames!r}.")
    refuse_if_locked(study)
    old = study.settings.read()
    if old and not model:
        source, name = study.model, old.model
    else:
        source = find_model(model) if model else current_model()
        name = Card.read(source).name
    wanted = Settings(name, fingerprint(source), frames or (old.frames if old else "ed"), stages.METHOD)
    if old and source == study.model and wanted.fingerprint != old.fingerprint:
        raise UsageError(f"The study's copy of its model is damaged. Restore models/{old.fingerprint} from a backup.")
    if old and not redo:
        _refuse_changes(study, old, wanted)
    else:
        copy_model(source, study.root / "models" / wanted.fingerprint)
        with study.publishing(), study.editing():
            if old:
                _keep_tables(study, old)
                wanted = replace(wanted, generation=old.generation + 1)
            what = "analysis started again" if old else "study started"
            study.note(what, model=f"{wanted.model} {wanted.fingerprint}", frames=wanted.frames)
            study.settings.write(wanted)
    with study.publishing(), study.editing():
        for pattern in ("", "*/", "*/*/"):
            for left_by_a_kill in list(study.root.glob(f"{pattern}{PARTIAL}*")):
                remove(left_by_a_kill)


def _refuse_changes(study: Study, old: Settings, wanted: Settings) -> None:
    refuse_other_method(study)
    if wanted.fingerprint != old.fingerprint:
        change = f"the model {old.model} ({old.fingerprint}), not {wanted.model} ({wanted.fingerprint})"
    elif wanted.frames != old.frames:
        change = f"--frames {old.frames}, not {wanted.frames}"
    else:
        return
    raise UsageError(
        f"This study was analysed with {change}. Add --redo to analyse every pullback again; the old tables are kept."
    )


def _keep_tables(study: Study, old: Settings) -> None:
    kept = study.results / "previous" / f"{old.generation}-{old.fingerprint}"
    for table in study.results.glob("*.csv"):
        kept.mkdir(parents=True, exist_ok=True)
        table.replace(kept / table.name)
