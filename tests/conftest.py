import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

_HOME = tempfile.TemporaryDirectory(prefix="ivusflow-tests-")
for _name in [name for name in os.environ if name.startswith("PREFECT_")]:
    del os.environ[_name]
os.environ |= {"PREFECT_SERVER_ANALYTICS_ENABLED": "false", "DO_NOT_TRACK": "1", "PREFECT_HOME": _HOME.name}

import pytest  # noqa: E402
from helpers import answers, save_visit, wait_for, write_rows  # noqa: E402
from hypothesis import settings  # noqa: E402

from ivusflow import flows  # noqa: E402

pytest_plugins = ["slurm_cluster"]

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def model_store(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("IVUSFLOW_MODELS", str(folder := tmp_path_factory.mktemp("store")))
    return folder


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("IVUSFLOW_TEST_DATA", "nowhere")).resolve()
    if not folder.is_dir():
        pytest.skip("IVUSFLOW_TEST_DATA does not name the folder of real data")
    return folder


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    """Two visits to one simulated artery, with their manifest. Tests must not change these files."""
    folder = tmp_path_factory.mktemp("inputs")
    save_visit(folder / "first.dcm", later=False)
    save_visit(folder / "second.dcm", later=True)
    rows = [["first.dcm", "007", "baseline", "LAD"], ["second.dcm", "007", "week 52", "LAD"]]
    write_rows(folder / "manifest.csv", ["path", "subject", "visit", "vessel"], *rows)
    return folder


@pytest.fixture(scope="session")
def finished(inputs, tmp_path_factory):
    root = tmp_path_factory.mktemp("finished") / "study"
    assert not flows.run(inputs / "manifest.csv", root, model="starter").failed
    return root


@pytest.fixture
def study(finished, tmp_path):
    """A study of the two visits that a test may change. Being a copy, it also shows that a study can be moved."""
    return shutil.copytree(finished, tmp_path / "study")


@pytest.fixture(scope="session")
def users_server(tmp_path_factory):
    """A whole Prefect server, as a lab would run one: its address and its folder."""
    home = tmp_path_factory.mktemp("prefect")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "prefect",
        "server",
        "start",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--no-ui",
    ]
    environment = os.environ | {"PREFECT_HOME": str(home), "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false"}
    server = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/api/health"), 120)
        yield f"http://127.0.0.1:{port}/api", home
    finally:
        server.kill()
        server.wait()
