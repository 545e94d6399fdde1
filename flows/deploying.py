"""Registering the deployments of deployments/prefect.yaml with the user's Prefect server."""

import os
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from typing import Any

lazy import yaml
lazy from prefect import get_client
lazy from prefect.client.schemas.actions import WorkPoolCreate
lazy from prefect.exceptions import ObjectAlreadyExists
lazy from prefect.types.entrypoint import EntrypointType
lazy from prefect.workers.process import ProcessWorker

from ..storage.files import write_bytes
from ..vessel.errors import UsageError
from .server import prefect_server


def input_list(study: Path) -> Path:
    """What the nightly run takes in. It holds paths, so it lies beside the study and not in it."""
    return study.with_name(f"{study.name}-inputs.txt")


def deploy(study: Path | str | None = None, inputs: Sequence[Path | str] = ()) -> dict[str, str]:
    """Give each deployment's name and its work pool. Without a study, nothing is scheduled."""
    if not os.environ.get("PREFECT_API_URL"):
        raise UsageError("Deployments need a Prefect server that stays up. Set PREFECT_API_URL to its address.")
    root = Path(study).resolve() if study else None
    if (inputs and not root) or (root and not inputs and not input_list(root).exists()):
        raise UsageError("A nightly run needs a study and its inputs: ivusflow deploy STUDY INPUT...")
    deployments = yaml.safe_load(files("ivusflow.deployments").joinpath("prefect.yaml").read_bytes())["deployments"]
    with prefect_server():
        if root and inputs:
            write_bytes(input_list(root), "".join(f"{Path(each).absolute()}\n" for each in inputs).encode())
        return dict(_register(each, root) for each in deployments)


def _register(entry: dict[str, Any], study: Path | None) -> tuple[str, str]:
    module, _, function = entry["entrypoint"].rpartition(".")
    flow, pool = getattr(import_module(module), function), entry["work_pool"]["name"]
    template = ProcessWorker.get_default_base_job_template()
    with get_client(sync_client=True) as client, suppress(ObjectAlreadyExists):
        client.create_work_pool(WorkPoolCreate(name=pool, type="process", base_job_template=template))
    parameters = entry.get("parameters", {})
    if study:
        parameters |= {"study": str(study)} if "study" in flow.parameters.properties else {"studies": [str(study)]}
    # One server may serve several studies.
    name = f"{entry['name']}-{study.name}" if study else entry["name"]
    flow.to_deployment(
        name,
        cron=[each["cron"] for each in entry.get("schedules", ())] or None if study else None,
        parameters=parameters,
        description=entry["description"],
        concurrency_limit=entry.get("concurrency_limit"),
        work_pool_name=pool,
        entrypoint_type=EntrypointType.MODULE_PATH,
    ).apply()
    return f"{flow.name}/{name}", pool
