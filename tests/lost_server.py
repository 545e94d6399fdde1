"""A user's program, whose Prefect server dies partway through its run."""

import sys

from ivusflow import flows
from ivusflow.flows import server


def kill_the_server(_item, stage, _share):
    if stage == "encode":
        server._own.process.kill()


print(*flows.run(sys.argv[1], sys.argv[2], progress=kill_the_server).notices)
