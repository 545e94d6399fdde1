"""`python -m ivusflow.models.launch JOB`: train on every GPU that this process may use, through torchrun."""

import os
import sys
from pathlib import Path

import torch

from .job import Job


def process_count(job: Job) -> int:
    """The most GPUs among which the batch divides evenly."""
    gpus = torch.cuda.device_count() if job.device in ("auto", "cuda") else 1
    return max(count for count in range(1, max(gpus, 1) + 1) if job.recipe.batch % count == 0)


if __name__ == "__main__":
    count = process_count(Job.read(Path(sys.argv[1])))
    torchrun = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={count}"] if count > 1 else []
    os.execv(sys.executable, [sys.executable, *torchrun, "-m", f"{__package__}.training", sys.argv[1]])
