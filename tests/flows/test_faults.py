import multiprocessing
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from dicom_forms import DATASETS, save
from distributed import Client
from fault_helpers import decoder_that_fails, run_with
from helpers import COMMAND, THOROUGH, all_tables, flip, id_of, images, row_of, save_short, table, wait_for
from pydicom.encaps import encapsulate, generate_frames

from ivusflow import flows
from ivusflow.study import UsageError, check, export, import_contours, verify
from ivusflow.tasks import isolation, run

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["ivusflow.flows.cohort", "ivusflow.models.predictor"])


def in_a_process(*arguments):
    process = FORKS.Process(target=run_with, args=arguments)
    process.start()
    return process


def test_a_rerun_after_a_kill_gives_the_tables_of_an_undisturbed_run(finished, inputs, users_server, tmp_path):
    def start(name):
        return in_a_process(users_server[0], inputs / "manifest.csv", tmp_path / name)

    process, began = start("undisturbed"), time.monotonic()
    process.join()
    whole_s, kills = time.monotonic() - began, 0
    assert all_tables(tmp_path / "undisturbed") == all_tables(finished)
    for number, share in enumerate(np.random.default_rng(0).uniform(0.05, 1, 500)):
        process = start(str(number))
        process.join(share * whole_s)
        process.kill()
        process.join()
        if process.exitcode != -signal.SIGKILL:
            continue
        flows.run(inputs / "manifest.csv", study := tmp_path / str(number))
        assert all_tables(study) == all_tables(finished) and verify(study) == []
        assert not list(study.rglob(".partial*")) and len(table(study, "sources")) == 2
        if (kills := kills + 1) == (50 if THOROUGH else 3):
            return
    pytest.fail("no kill came before the end of its run")


def test_a_disk_that_takes_no_more_gives_a_reason_and_the_next_run_recovers(users_server, tmp_path):
    source, study = save_short(tmp_path / "a.dcm"), tmp_path / "study"
    flows.run(save_short(tmp_path / "b.dcm", first=60), study)
    before, process = row_of(study, "b.dcm"), in_a_process(users_server[0], source, study, 500_000)
    process.join()
    assert process.exitcode == 1 and "could not be read or written" in row_of(study, "a.dcm")["reason"]
    assert not flows.run(source, study).failed
    assert row_of(study, "b.dcm") == before and len(table(study)) == 2


def test_ctrl_c_ends_everything_within_five_seconds(inputs, tmp_path):
    process = psutil.Popen(
        [*COMMAND, "run", inputs, "--out", tmp_path, "--frames", "all"], stderr=subprocess.PIPE, text=True
    )
    wait_for(lambda: list(tmp_path.glob("pullbacks/*/encode.json")), 120)
    family = [process, *process.children(recursive=True)]
    listening = [each for child in family for each in child.net_connections() if each.status == "LISTEN"]
    assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
    asked = subprocess.run(
        ["curl", "-s", "--noproxy", "*", "-d", "{}", f"127.0.0.1:{listening[0].laddr.port}/api/flows/filter"],
        capture_output=True,
    )
    assert b"Unauthorized" in asked.stdout
    process.send_signal(signal.SIGINT)
    assert psutil.wait_procs(family, timeout=5)[1] == []
    assert process.returncode == 130 and "Traceback" not in process.stderr.read()


def test_a_decoder_that_crashes_or_hangs_costs_one_pullback(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    monkeypatch.setattr(isolation, "_idle", [])
    monkeypatch.setattr(isolation, "SILENCE_S", 8)
    monkeypatch.setattr(run, "read_source", decoder_that_fails)
    flows.run([save_short(tmp_path / f"{name}.dcm") for name in ("hang", "crash", "fine")], study := tmp_path / "study")
    assert "crashed" in row_of(study, "crash.dcm")["reason"] and "no progress" in row_of(study, "hang.dcm")["reason"]
    assert row_of(study, "fine.dcm")["status"] == "ok"


def test_a_source_that_vanishes_gives_a_reason(tmp_path):
    paths = [save_short(tmp_path / "stays.dcm"), save_short(tmp_path / "goes.dcm", first=60)]
    flows.run(paths, study := tmp_path / "study", progress=lambda *_: paths[1].unlink(missing_ok=True))
    assert "No such file" in row_of(study, "goes.dcm")["reason"] and row_of(study, "stays.dcm")["status"] == "ok"


def test_a_damaged_shard_is_mended_from_its_source_and_never_measured(study, inputs):
    before, shard = all_tables(study), study / "pullbacks" / id_of(study, "first.dcm") / "frames.zarr/0/c/2/0/0"
    shard.write_bytes(bytes(reversed(shard.read_bytes())))
    flows.run([], study, redo=True)
    assert "damaged" in row_of(study, "first.dcm")["reason"] and row_of(study, "first.dcm")["pav_pct"] == ""
    flows.run(inputs, study)
    assert all_tables(study) == before and verify(study) == []

    for name in ("borders-*.npz", "headers.json"):
        flip(next(study.glob(f"pullbacks/*/{name}")))
        flows.run(inputs, study)
        assert all_tables(study) == before and verify(study) == []


def test_a_program_goes_on_and_ends_when_its_prefect_server_is_lost(finished, inputs, tmp_path):
    program = [sys.executable, Path(__file__).parents[1] / "lost_server.py", inputs / "manifest.csv", tmp_path]
    said = subprocess.run(program, capture_output=True, text=True, check=True, timeout=200)
    assert all_tables(tmp_path) == all_tables(finished)
    assert "server was lost" in said.stdout and "Traceback" not in said.stderr


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_tables(finished, inputs, tmp_path):
    def dask(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        common = ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", tmp_path / "scheduler.json"]
        return subprocess.Popen([*command, *common], cwd=tmp_path, stderr=subprocess.DEVNULL)

    cluster = [dask("scheduler", "--port", "0"), *(dask("worker", "--nthreads", "1", "--no-nanny") for _ in range(2))]
    try:
        with Client(scheduler_file=tmp_path / "scheduler.json", timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            pids, killed = client.run(os.getpid), []

            def kill_a_busy_worker(_item, stage, _share):
                busy = [worker for worker, tasks in client.processing().items() if tasks]
                if stage == "segment" and busy and not killed:
                    killed.append(busy[0])
                    os.kill(pids[busy[0]], signal.SIGKILL)

            flows.run(
                inputs / "manifest.csv", tmp_path / "study", dask=client.scheduler.address, progress=kill_a_busy_worker
            )
    finally:
        for process in cluster:
            process.kill()
            process.wait()
    assert killed and all_tables(tmp_path / "study") == all_tables(finished)


def test_the_example_runs_a_cohort_on_workers_that_slurm_starts(slurm, finished, inputs, tmp_path):
    example = Path(__file__).parents[2] / "deployments" / "slurm_cluster.py"
    script = """
import runpy, sys
assert runpy.run_path(sys.argv[1])["run"]("study", sys.argv[2:], cores=2, memory="3GB", interface="lo")
"""
    subprocess.run([sys.executable, "-c", script, example, inputs / "manifest.csv"], cwd=tmp_path, check=True)
    assert all_tables(tmp_path / "study") == all_tables(finished)
    assert not list(tmp_path.glob(".*"))


CODECS = ["lossy jpeg", "lossy colour jpeg", "lossless jpeg", "jpeg-ls", "jpeg 2000", "rle"]


def test_no_frame_whose_data_ends_early_is_measured(tmp_path):
    for form in CODECS:
        for kept in (0.5, 0.97):
            ds = DATASETS[form](images(count=8))
            frames = list(generate_frames(ds.PixelData, number_of_frames=8))
            frames[5] = frames[5][: int(kept * len(frames[5])) // 2 * 2] + b"\xff\xd9"
            ds.PixelData = encapsulate(frames)
            save(ds, tmp_path / "in" / f"{form} {kept}.dcm")
    flows.run(tmp_path / "in", study := tmp_path / "study")
    for path in (tmp_path / "in").iterdir():
        assert "cut short" in row_of(study, path.name)["reason"], path.name


def corrupted(content, rng, within):
    content, at = bytearray(content), int(rng.integers(within))
    match rng.integers(4):
        case 0:
            del content[at:]
        case 1:
            del content[at : at + int(rng.integers(1, 40))]
        case 2:
            content[at : at + 4] = b"\xff\xff\xff\x7f"
        case _:
            for place in rng.integers(within, size=4):
                content[place] = int(rng.integers(256))
    return bytes(content)


def test_corrupt_dicom_never_stops_a_run_or_gives_an_unexplained_failure(tmp_path, capfd):
    rng, forms = np.random.default_rng(1), [*CODECS, "raw", "deflated", "palette"]
    whole = [save(DATASETS[form](images(count=3)), tmp_path / "whole.dcm").read_bytes() for form in forms]
    (tmp_path / "in").mkdir()
    for number in range(count := 300 if THOROUGH else 27):
        content = whole[number % len(whole)]
        (tmp_path / "in" / f"{number}.dcm").write_bytes(corrupted(content, rng, 1300 if number % 2 else len(content)))
    flows.run(tmp_path / "in", study := tmp_path / "study")
    assert len(table(study, "sources")) == count and "Traceback" not in "".join(capfd.readouterr())
    assert all(row["reason"] and "unexpected" not in row["reason"] for row in table(study))


def test_corrupt_manifests_and_contour_files_are_read_or_refused_in_words(study, tmp_path):
    rng, pullback, refused = np.random.default_rng(2), id_of(study, "first.dcm"), 0
    for form in ("echoplaque", "holorama", "nifti"):
        export(study, form, tmp_path / "out")
    manifest = tmp_path / "manifest.csv"
    save_short(tmp_path / "a.dcm")
    manifest.write_text("path,subject,visit,vessel,fps,gated\na.dcm,007,baseline,LAD,12.0,no\n")
    files = [manifest, *(next(tmp_path.glob(f"out/{pullback}*{end}")) for end in (".xml", ".json", "seg.nii.gz"))]
    whole = [path.read_bytes() for path in files]
    for number in range(200 if THOROUGH else 24):
        path, content = files[number % 4], whole[number % 4]
        path.write_bytes(corrupted(content, rng, len(content)))
        try:
            check(path, tmp_path / "new") if path == manifest else import_contours(study, pullback, path, "Ada")
        except UsageError:
            refused += 1
    assert refused > 10 and verify(study) == []
