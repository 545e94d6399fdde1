"""The functions that run Prefect flows. docs/python.md describes them."""

import os

# Prefect reads these when it is first imported. By default it reports on its user, and logs every task.
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
os.environ.setdefault("PREFECT_LOGGING_INTERNAL_LEVEL", "CRITICAL")

lazy from .deploying import deploy
lazy from .running import demo, run
lazy from .training import compare_models, train

__all__ = ["compare_models", "demo", "deploy", "run", "train"]
