import csv
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import cli, id_of, table

ROOT = Path(__file__).parents[2]
PACKAGES = ("app", "flows", "tasks", "study", "storage", "models", "vessel")


def test_the_wheel_holds_the_tree_and_its_demo_finds_the_known_effect(tmp_path):
    files = [p for name in PACKAGES for p in (ROOT / name).rglob("*") if p.is_file() and "__pycache__" not in p.parts]
    files.append(ROOT / "deployments" / "prefect.yaml")
    for path in (*files, *(ROOT / name for name in ("pyproject.toml", "README.md", "LICENSE"))):
        (copy := tmp_path / "tree" / path.relative_to(ROOT)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    build = [sys.executable, "-P", "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, tmp_path / "tree"]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {f"ivusflow/{path.relative_to(ROOT)}" for path in files} <= set(wheel.namelist())
        wheel.extractall(tmp_path / "site")

    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    assert "12 ok, 0 failed" in cli("demo", "--out", "trial", **outside)
    cli("lock", "trial", "--allow-unreviewed", **outside)
    cli("compare", "trial", "--arms", "trial/demo/arms.csv", "--control", "Placebo", "--out", "arms", **outside)
    with (tmp_path / "arms" / "comparison.csv").open() as file:
        _, drug, *_ = csv.DictReader(file)
    pairs = table(tmp_path / "trial", "serial")
    design = [[k % 2, 1, float(row["pav_baseline_pct"])] for k, row in enumerate(pairs)]
    by_least_squares = np.linalg.lstsq(np.array(design), np.array([float(row["pav_change"]) for row in pairs]))[0][0]
    assert float(drug["difference"]) == pytest.approx(by_least_squares, abs=1e-4) == pytest.approx(-3, abs=0.8)
    assert "unreviewed" in drug["lock"]


def test_commands_that_run_no_flow_import_neither_torch_nor_prefect(study, inputs, tmp_path):
    pullback = id_of(study, "first.dcm")
    for command in (
        ["--help"],
        ["run", inputs, "--out", study, "--check"],
        ["run", inputs, "--out", study],
        ["status", study],
        ["export", study, "--format", "png", "--out", tmp_path / "png"],
        ["import", study, pullback, tmp_path / "png" / pullback, "--reader", "Ada"],
        ["evaluate", study, "--reference", "Ada"],
        ["verify", study],
        ["models", "show", "starter"],
    ):
        imported = {
            line.split()[-1]
            for line in cli(*command, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).splitlines()
            if line.startswith("import time")
        }
        assert "typer" in imported and not {"torch", "prefect"} & imported, command


@pytest.mark.parametrize(
    "arguments", [["run", "missing", "--out", "s"], ["run", ".", "--out", "s"], ["status", "."], ["run"]]
)
def test_a_wrong_call_exits_with_2_and_leaves_nothing(arguments, tmp_path):
    assert cli(*arguments, code=2, cwd=tmp_path) and not list(tmp_path.iterdir())
