"""What is done to a study without Prefect or torch. docs/python.md describes these functions."""

from ..vessel.errors import UsageError
lazy from .checking import check
lazy from .comparison import compare
lazy from .confirming import confirm_match
lazy from .evaluation import awaits_model, evaluate
lazy from .exports import export
lazy from .ivus2011 import export_ivus2011
lazy from .locking import history_of, lock, unlock
lazy from .model_store import current_model, list_models, model_card, promote
lazy from .overview import status
lazy from .reads import approve, assign, import_contours
lazy from .verification import verify

__all__ = [
    "UsageError",
    "approve",
    "assign",
    "awaits_model",
    "check",
    "compare",
    "confirm_match",
    "current_model",
    "evaluate",
    "export",
    "export_ivus2011",
    "history_of",
    "import_contours",
    "list_models",
    "lock",
    "model_card",
    "promote",
    "status",
    "unlock",
    "verify",
]
