"""A real one-node Slurm on loopback."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from helpers import wait_for

CONFIGURATION = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
MailProg=/bin/true
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000 Gres=gpu:1
PartitionName=gpu Nodes=localhost Default=YES State=UP
"""


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture
def slurm(monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin")
    if not shutil.which("slurmctld"):
        pytest.skip("Slurm is not installed; .ci/run installs it")
    with tempfile.TemporaryDirectory() as name:
        folder, ports = Path(name), [_free_port(), _free_port()]
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, user=getpass.getuser(), ports=ports))
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
        (folder / "key").write_bytes(os.urandom(128))
        monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        places = {"key-file": "key", "socket": "munge", "pid-file": "munge.pid", "seed-file": "seed"}
        munge = ["munged", "-F", "--force", *(f"--{option}={folder / file}" for option, file in places.items())]
        daemons = [subprocess.Popen(munge)]
        try:
            wait_for((folder / "munge").exists)
            daemons += [
                subprocess.Popen(["slurmctld", "-D", "-c"]),
                subprocess.Popen(["slurmd", "-D", "-N", "localhost"]),
            ]
            wait_for(lambda: b"idle" in subprocess.run(["sinfo", "-h"], capture_output=True).stdout)
            yield
        finally:
            subprocess.run(["scancel", "--me"], timeout=30)
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()
