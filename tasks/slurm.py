"""Running a training job on SLURM, and following it to its end."""

import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..models.job import CHECKPOINT, DONE
from ..storage.files import write_bytes
from ..vessel.errors import PassingFault, UsageError

POLL_S = 5.0
_JOB_ID, _LOG = "slurm-job.txt", "slurm.log"
_FRUITLESS_TRIES = 3
_ENDED = {
    "COMPLETED",
    "CANCELLED",
    "FAILED",
    "TIMEOUT",
    "PREEMPTED",
    "NODE_FAIL",
    "BOOT_FAIL",
    "OUT_OF_MEMORY",
    "DEADLINE",
}


def train_on_slurm(folder: Path, options: Sequence[str]) -> None:
    """Submit again after a time limit, a pre-emption or a kill, for as long as each try gets further."""
    fruitless = 0
    try:
        while not (folder / DONE).exists():
            before = _checkpoint_time(folder)
            state = _follow(_running_job(folder) or _submit(folder, options))
            (folder / _JOB_ID).unlink()
            if (folder / DONE).exists():
                return
            fruitless = fruitless + 1 if _checkpoint_time(folder) == before else 0
            if state in ("CANCELLED", "FAILED") or fruitless == _FRUITLESS_TRIES:
                said = (
                    "".join((folder / _LOG).read_text(errors="replace").splitlines()[-1:])
                    if (folder / _LOG).exists()
                    else ""
                )
                raise UsageError(f"The SLURM job ended as {state}: {said} The same command resumes it.")
    except PassingFault:
        raise  # The job goes on, and the next try finds it.
    except BaseException:
        cancel(folder)
        raise


def cancel(folder: Path) -> None:
    with suppress(FileNotFoundError, UsageError):
        _slurm("scancel", (folder / _JOB_ID).read_text())
        (folder / _JOB_ID).unlink()


def _submit(folder: Path, options: Sequence[str]) -> str:
    # In a container, for example: apptainer exec --nv pytorch.sif python
    python = os.environ.get("IVUSFLOW_SLURM_PYTHON") or shlex.quote(sys.executable)
    command = f"exec {python} -m ivusflow.models.launch {shlex.quote(str(folder))}"
    fixed = ["--parsable", "--nodes=1", f"--chdir={folder}", f"--output={_LOG}", "--open-mode=append"]
    done = _slurm("sbatch", "--job-name=ivusflow-train", *options, *fixed, f"--wrap={command}")
    if done.returncode:
        raise UsageError(f"SLURM refused the job: {done.stderr.strip()}")
    write_bytes(folder / _JOB_ID, (job := done.stdout.strip().split(";")[0]).encode())
    return job


def _running_job(folder: Path) -> str | None:
    """The job that a flow left behind when it was killed."""
    job = (folder / _JOB_ID).read_text() if (folder / _JOB_ID).exists() else None
    return job if job and _is_queued(job) else None


def _follow(job: str) -> str:
    """Wait for the job's end, and say how it came. `sacct` is not asked, since not every cluster has it."""
    while _is_queued(job):
        time.sleep(POLL_S)
    shown = _slurm("scontrol", "show", "job", job).stdout
    state, exit_code = re.search(r"JobState=(\w+)", shown), re.search(r"\bExitCode=(\d+):(\d+)", shown)
    if not state or not exit_code:
        return "unknown"
    killed = int(exit_code[2]) or int(exit_code[1]) > 128
    return "killed" if state[1] == "FAILED" and killed else state[1]


def _is_queued(job: str) -> bool:
    for _ in range(60):
        done = _slurm("squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={job}")
        if not done.returncode or "Invalid job id" in done.stderr:
            return bool(done.stdout.strip()) and done.stdout.strip() not in _ENDED
        time.sleep(POLL_S)
    raise PassingFault("SLURM's controller does not answer")


def _slurm(*command: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise UsageError(f"{command[0]} was not found. --slurm needs a host that can submit jobs.") from None


def _checkpoint_time(folder: Path) -> int:
    return (folder / CHECKPOINT).stat().st_mtime_ns if (folder / CHECKPOINT).exists() else 0
