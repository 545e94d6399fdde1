"""Process a cohort on Dask workers that SLURM starts. It needs `pip install dask-jobqueue`.

    python deployments/slurm_cluster.py STUDY INPUT...

The study, the inputs, the working folder and this Python environment must lie at the same paths on every node.
"""

import ssl
import sys
import tempfile
from typing import Any

from dask_jobqueue import SLURMCluster
from distributed import Security

from ivusflow import flows

JOBS = 4
EACH_JOB = {
    "queue": "gpu",
    "cores": 8,
    "processes": 1,  # One worker a job, so that each has the one GPU that SLURM shows it.
    "memory": "16GB",
    "walltime": "08:00:00",
    "job_extra_directives": ["--gres=gpu:1"],
}


class Keys(Security):
    """TLS that lets a peer hang up unannounced, as Dask's do. Its messages carry their length, so none is cut short.

    Otherwise Python reports one connection's broken pipe on another (github.com/python/cpython/issues/148594).
    """

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _allowing_hang_ups(super().get_listen_args(role))

    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _allowing_hang_ups(super().get_connection_args(role))


def _allowing_hang_ups(arguments: dict[str, Any]) -> dict[str, Any]:
    arguments["ssl_context"].options |= ssl.OP_IGNORE_UNEXPECTED_EOF
    return arguments


def run(study: str, inputs: list[str], **changes: Any) -> bool:
    """Whether every pullback went through. `changes` are options of `SLURMCluster`."""
    with (
        tempfile.TemporaryDirectory(prefix=".keys-", dir=".") as keys,
        SLURMCluster(
            security=Keys.temporary(),  # A scheduler runs whatever it is sent, so let only this run's keys in.
            shared_temp_directory=keys,
            scheduler_options={"dashboard_address": "127.0.0.1:0"},
            worker_extra_args=["--dashboard-address", "127.0.0.1:0"],
            **EACH_JOB | changes,
        ) as cluster,
    ):
        cluster.scale(jobs=JOBS)
        outcome = flows.run(inputs, study, dask=cluster)
    print(f"{len(outcome.status.ok)} ok, {len(outcome.failed)} failed: {outcome.status.report}")
    return not outcome.failed


if __name__ == "__main__":
    sys.exit(not run(sys.argv[1], sys.argv[2:]))
