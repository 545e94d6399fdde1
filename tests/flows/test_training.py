import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest
from helpers import (
    COMMAND,
    cli,
    frames_of,
    id_of,
    save_short,
    table,
    true_contours,
    wait_for,
    write_contours,
    write_rows,
)
from prefect import get_client

from ivusflow import flows
from ivusflow import study as studies
from ivusflow.flows.server import prefect_server
from ivusflow.models.card import STARTER, Card, fingerprint
from ivusflow.storage.files import digest
from ivusflow.study import UsageError
from ivusflow.study.training_data import find_labels

TINY = 'base = "deep-unet"\nsize_px = 32\nwidth = 4\nbatch = 2\n'


@pytest.fixture(scope="module")
def _labelled(tmp_path_factory):
    """Five subjects, each traced by a reader."""
    folder, firsts = tmp_path_factory.mktemp("labelled"), {f"S{k}": 30 * k for k in range(5)}
    rows = [[save_short(folder / name, first).name, name, "baseline", "LAD"] for name, first in firsts.items()]
    flows.run(
        write_rows(folder / "m.csv", ["path", "subject", "visit", "vessel"], *rows),
        study := folder / "study",
        model="starter",
    )
    for name, first in firsts.items():
        contours = true_contours([row["frame"] for row in frames_of(study, name)[:2]], first=first)
        studies.import_contours(study, id_of(study, name), write_contours(folder / "c.json", contours), "Ada")
    return study


@pytest.fixture
def labelled(_labelled, tmp_path):
    return shutil.copytree(_labelled, tmp_path / "labelled")


@pytest.fixture
def tiny(tmp_path):
    (tmp_path / "tiny.toml").write_text(TINY + "steps = 3\n")
    return tmp_path / "tiny.toml"


def test_only_the_read_of_record_gives_labels(study, tmp_path):
    pullback, beats = id_of(study, "first.dcm"), [row["frame"] for row in frames_of(study, "first.dcm")]
    with pytest.raises(UsageError, match="nothing to train on"):
        flows.train(study, tmp_path / "model")
    studies.import_contours(study, pullback, write_contours(tmp_path / "a.json", true_contours(beats[:2])), "Ada")
    studies.import_contours(study, pullback, write_contours(tmp_path / "b.json", true_contours(beats[2:7])), "Ben")
    assert [len(each.frames) for each in find_labels([study])] == [2]
    card = flows.train(study, tmp_path / "model", start_from="starter", minutes=0.01)
    assert (
        card.evaluation == "not evaluated"
        and card.recipe.polar
        and fingerprint(tmp_path / "model") != fingerprint(STARTER)
    )
    studies.approve(study, pullback, "Ada")
    assert [len(each.frames) for each in find_labels([study])] == [len(beats)]


def test_a_held_out_subject_stays_held_out_and_a_worse_model_is_not_promoted(labelled, tiny, tmp_path):
    first = flows.train(labelled, tmp_path / "first", recipe=tiny)
    (held_out,) = {row["pullback"] for row in table(labelled)} & set(first.held_out_subjects)
    assert first.scores["held-out"]["frames"] == 2 and not set(first.trained_subjects) & set(first.held_out_subjects)
    assert not list(tmp_path.glob("first.training"))
    with pytest.raises(UsageError, match="is worse"):
        studies.promote(tmp_path / "first")

    flows.run(
        write_rows(tmp_path / "m.csv", ["path", "subject", "visit", "vessel"], [held_out, "renamed", "1", "LAD"]),
        labelled,
    )
    second = flows.train(labelled, tmp_path / "second", recipe=tiny)
    assert held_out in second.held_out_subjects and held_out not in second.trained_subjects
    flows.run(save_short(tmp_path / "a.dcm"), tmp_path / "served", model=tmp_path / "second")
    assert next(tmp_path.glob("served/pullbacks/*/borders.json"))


def test_promotion_changes_new_studies_alone(labelled, tiny, tmp_path, inputs):
    flows.train(labelled, tmp_path / "fixes-the-split", recipe=tiny)
    twin = shutil.copytree(STARTER, tmp_path / "twin")
    replace(card := Card.read(twin), name="twin", recipe=replace(card.recipe, name="twin")).write(twin)
    with pytest.raises(UsageError, match="has not been scored"):
        studies.promote(twin)
    flows.compare_models(twin, [labelled])
    studies.promote(twin)
    assert "* twin" in cli("models", "list")
    for study, name in ((tmp_path / "new", "twin"), (labelled, "starter")):
        flows.run(save_short(tmp_path / "a.dcm", first=7), study)
        assert {row["model"].split()[0] for row in table(study)} == {name}


def test_a_worker_runs_the_nightly_and_weekly_deployments(labelled, users_server, model_store, tmp_path, monkeypatch):
    monkeypatch.setenv("PREFECT_API_URL", users_server[0])
    save_short(tmp_path / "inbox" / "new.dcm", first=7)
    pools = flows.deploy(labelled, [tmp_path / "inbox"])
    assert set(pools.values()) == {"ivusflow-cohort", "ivusflow-gpu", "ivusflow-slurm"}

    def state_after(name, **parameters):
        with prefect_server(), get_client(sync_client=True) as client:
            deployment = client.read_deployment_by_name(name)
            assert deployment.schedules[0].active
            run = client.create_flow_run_from_deployment(deployment.id, parameters=parameters)
            worker = [sys.executable, "-m", "prefect", "worker", "start", "--run-once", "--pool", pools[name]]
            subprocess.run(worker, cwd=tmp_path, check=True, timeout=300)
            return client.read_flow_run(run.id).state.name

    assert state_after("nightly-cohort/nightly-labelled") == "Completed" and len(table(labelled)) == 6
    for family in (digest([str(labelled)])[:4], "others"):
        (model_store / f"candidate-{family}-older.training").mkdir(parents=True)
    assert state_after("weekly-retraining/weekly-labelled", minutes=0.01) == "Completed"
    assert len(list(model_store.glob("candidate-*/card.json"))) == 1 and studies.current_model() == STARTER
    assert [each.name for each in model_store.glob("*.training")] == ["candidate-others-older.training"]
    assert state_after("weekly-retraining/weekly-labelled") == "Skipped"


def test_a_slurm_job_resumes_after_a_kill_and_ends_with_its_flow(slurm, labelled, users_server, tmp_path, monkeypatch):
    def queued():
        return subprocess.run(
            ["squeue", "-h", "-o", "%i %b"], capture_output=True, text=True, check=True
        ).stdout.split()

    monkeypatch.setenv("PREFECT_API_URL", users_server[0])
    (tmp_path / "tiny.toml").write_text(TINY)
    arguments = [
        "train",
        labelled,
        "--out",
        tmp_path / "model",
        "--recipe",
        tmp_path / "tiny.toml",
        "--minutes",
        "0.25",
        "--slurm",
    ]
    job = tmp_path / "model.training"
    with subprocess.Popen([*COMMAND, *arguments]) as flow:
        assert "gpu:1" in wait_for(queued, 120)[1]
        flow.send_signal(signal.SIGTERM)
    wait_for(lambda: not queued())

    with subprocess.Popen([*COMMAND, *arguments]) as flow:
        wait_for((job / "checkpoint.safetensors").exists, 120)
        processes = psutil.process_iter(["cmdline"], ad_value=[])  # A zombie has no command line.
        (trainer,) = (each for each in processes if str(job) in each.info["cmdline"])
        os.kill(trainer.pid, signal.SIGKILL)

        def resumed_from():
            starts = [
                line.split()[-1] for line in (job / "slurm.log").read_text().splitlines() if "starting from" in line
            ]
            return int(starts[-1])

        wait_for(resumed_from, 120)
    assert flow.returncode == 0 and Card.read(tmp_path / "model").examples_seen > 0
