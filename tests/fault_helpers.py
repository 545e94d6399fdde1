"""Functions that other processes import by name."""

import os
import resource
import signal
import time
from pathlib import Path

from ivusflow import flows
from ivusflow.tasks.ingest import read_source


def run_with(server, inputs, study, largest_file=None):
    os.environ["PREFECT_API_URL"] = server
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, resource.RLIM_INFINITY))
    os._exit(bool(flows.run(inputs, study).failed))


def decoder_that_fails(root: Path, source):
    if source.path.stem == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    if source.path.stem == "hang":
        time.sleep(600)
    return read_source(root, source)
