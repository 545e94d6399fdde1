"""Process a cohort on Dask workers that SLURM starts. It needs `pip install dask-jobqueue`.

    python deployments/slurm_cluster.py STUDY INPUT...

The study, the inputs and this Python environment must lie at the same paths on every node.
"""

import sys

from dask_jobqueue import SLURMCluster
from distributed import Security

from ivusflow import flows

if __name__ == "__main__":
    with SLURMCluster(
        queue="gpu",
        cores=8,
        processes=1,  # One worker a job, so that each has the one GPU that SLURM shows it.
        memory="16GB",
        walltime="08:00:00",
        job_extra_directives=["--gres=gpu:1"],
        security=Security.temporary(),  # A scheduler runs whatever it is sent, so let only this run's keys in.
        shared_temp_directory=".",
        scheduler_options={"dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        cluster.scale(jobs=4)
        outcome = flows.run(sys.argv[2:], sys.argv[1], dask=cluster)
    print(f"{len(outcome.status.ok)} ok, {len(outcome.failed)} failed: {outcome.status.report}")
    sys.exit(bool(outcome.failed))
