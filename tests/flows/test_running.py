import errno
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import (
    CALIBRATION,
    FLAGS,
    LATER_CHANGE,
    LATER_START_MM,
    all_tables,
    ellipse,
    frames_of,
    id_of,
    images,
    row_of,
    save_dicom,
    save_short,
    stamps,
    table,
    visit,
    write_contours,
    write_rows,
)

from ivusflow import flows
from ivusflow import study as studies
from ivusflow.models.card import STARTER, Card
from ivusflow.storage.study_folder import Study
from ivusflow.study import UsageError, stages
from ivusflow.tasks import analysis
from ivusflow.vessel.contours import area
from ivusflow.vessel.errors import PullbackError

HEADER = ["path", "subject", "visit", "vessel"]


def stages_run(*arguments, **options):
    seen = []
    outcome = flows.run(*arguments, progress=lambda item, stage, _: item and seen.append((item, stage)), **options)
    return outcome, set(seen)


def test_the_measures_are_those_of_the_simulated_artery(finished):
    pullback, frames = visit()
    rows = frames_of(finished, "first.dcm")
    beats = np.array([int(row["frame"]) - 1 for row in rows])
    assert len(beats) == pytest.approx(len(pullback.r_waves_s), abs=1)
    lumen, eem = (np.array([area(getattr(frames[k], f"{name}_px")) for k in beats]) for name in ("lumen", "eem"))
    row = row_of(finished, "first.dcm")
    assert float(row["pav_pct"]) == pytest.approx(100 - 100 * lumen.sum() / eem.sum(), abs=2)
    assert float(row["heart_rate_bpm"]) == pytest.approx(70, abs=3)
    assert float(row["length_mm"]) == pytest.approx((beats[-1] - beats[0]) / 12, rel=1e-4)
    assert (row["subject"], row["status"], row["calibration_from"], row["gated_by"]) == ("007", "ok", "header", "image")


def test_the_endpoint_is_the_simulated_change(finished):
    (row,) = table(finished, "serial")
    assert float(row["offset_mm"]) == pytest.approx(LATER_START_MM, abs=0.4)
    assert float(row["pav_change"]) == pytest.approx(100 * LATER_CHANGE, abs=1)


def test_a_second_run_redoes_nothing_and_one_more_file_is_done_alone(study, inputs, tmp_path):
    before, tables = stamps(study / "pullbacks"), all_tables(study)
    outcome, ran = stages_run(inputs / "manifest.csv", study)
    assert (ran, outcome.status.new, stamps(study / "pullbacks"), all_tables(study)) == (set(), [], before, tables)

    outcome, ran = stages_run([inputs, save_short(tmp_path / "more.dcm")], study)
    assert len({item for item, _ in ran}) == 1
    assert outcome.status.new == [id_of(study, "more.dcm")] == studies.status(study).new
    assert before.items() <= stamps(study / "pullbacks").items()


def test_one_truncated_file_fails_alone_and_is_taken_in_once_it_is_whole(tmp_path):
    save_short(tmp_path / "in" / "good.dcm")
    whole = (path := save_short(tmp_path / "in" / "cut.dcm", first=60)).read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    outcome = flows.run(tmp_path / "in", study := tmp_path / "study")
    assert outcome.failed == [id_of(study, "cut.dcm")]
    assert "cut short" in row_of(study, "cut.dcm")["reason"]
    assert (row_of(study, "cut.dcm")["pav_pct"], row_of(study, "good.dcm")["status"]) == ("", "ok")
    again, ran = stages_run(tmp_path / "in", study)
    assert (again.failed, ran) == (outcome.failed, set())

    path.write_bytes(whole)
    assert not flows.run(tmp_path / "in", study).failed
    assert [row["status"] for row in table(study)] == ["ok", "ok"]


@pytest.mark.parametrize(
    ("fault", "calls", "status"), [(OSError(errno.EIO, "", "/secret"), 2, "ok"), (PullbackError("no"), 1, "failed")]
)
def test_a_passing_fault_is_retried_and_a_permanent_one_is_not(tmp_path, monkeypatch, fault, calls, status):
    faults, tries, fuse = [fault], [], analysis.fuse

    def failing_once(plan):
        tries.append(plan)
        if faults:
            raise faults.pop()
        fuse(plan)

    monkeypatch.setattr(analysis, "fuse", failing_once)
    flows.run(save_short(tmp_path / "a.dcm"), tmp_path / "study")
    assert (len(tries), table(tmp_path / "study")[0]["status"]) == (calls, status)


def test_the_same_frames_under_another_name_or_header_are_one_pullback(study, inputs, tmp_path):
    tables = all_tables(study)
    shutil.copy(inputs / "first.dcm", tmp_path / "renamed")
    save_dicom(tmp_path / "resent.dcm", images(), PatientName="Other^Name")
    flows.run([tmp_path / "renamed", tmp_path / "resent.dcm"], study)
    assert id_of(study, "renamed") == id_of(study, "resent.dcm") == id_of(study, "first.dcm")
    assert all_tables(study) == tables


def test_headers_that_disagree_give_a_reason_until_a_manifest_settles_it(study, tmp_path):
    before = row_of(study, "first.dcm")
    flows.run(save_dicom(tmp_path / "faster.dcm", images(), replace(CALIBRATION, speed_mm_s=2.0)), study)
    assert "speed_mm_s" in row_of(study, "first.dcm")["reason"]
    assert row_of(study, "first.dcm")["tav_mm3"] == table(study, "serial")[0]["pav_change"] == ""
    flows.run(write_rows(tmp_path / "m.csv", [*HEADER, "exclude"], ["faster.dcm", "", "", "", "wrong header"]), study)
    assert row_of(study, "first.dcm") == before


def test_other_frames_at_an_old_path_are_another_pullback(tmp_path):
    manifest, study = write_rows(tmp_path / "m.csv", HEADER, ["a.dcm", "S1", "baseline", "LAD"]), tmp_path / "study"
    save_short(tmp_path / "a.dcm")
    flows.run(manifest, study)
    (old,) = table(study)
    save_short(tmp_path / "a.dcm", first=60)
    flows.run(manifest, study)
    assert old in table(study) and len(table(study)) == 2

    flows.run(
        write_rows(tmp_path / "n.csv", [*HEADER, "exclude"], [old["pullback"], "S1", "baseline", "LAD", "replaced"]),
        study,
    )
    assert {row["status"]: row["pav_pct"] for row in table(study)}["excluded"] == old["pav_pct"]


def test_labels_change_without_redoing_anything_even_with_the_share_away(tmp_path):
    save_short(tmp_path / "share" / "a.dcm")
    flows.run(tmp_path / "share", study := tmp_path / "study")
    (tmp_path / "share" / "a.dcm").unlink()
    with pytest.raises(UsageError, match="mounted"):
        flows.run(tmp_path / "share", study)
    outcome, ran = stages_run(write_rows(tmp_path / "m.csv", HEADER, ["share/a.dcm", "S9", "baseline", "RCA"]), study)
    assert (ran, table(study)[0]["subject"], table(study)[0]["status"]) == (set(), "S9", "ok")
    assert "not found" in outcome.notices[0]


def test_flags_fill_only_what_is_lacking_and_stay_with_the_pullback(tmp_path):
    (folder := tmp_path / "frames").mkdir()
    for number, image in enumerate(images(first=100, count=56), 1):
        cv2.imwrite(folder / f"{number}.png", image)
    study, dicom = tmp_path / "study", save_short(tmp_path / "a.dcm")
    flows.run([folder, dicom], study)
    assert (row_of(study, "frames")["status"], row_of(study, "frames")["mla_mm2"]) == ("failed", "")

    flows.run([folder, dicom], study, pixel_mm=FLAGS["pixel_mm"] * 1.1)
    row = row_of(study, "frames")
    assert row["status"] == "ok" and row["mla_mm2"] and "speed_mm_s and fps not known" in row["reason"]
    assert row["pav_pct"] == row["length_mm"] == frames_of(study, "frames")[0]["position_mm"] == ""
    assert float(row_of(study, "a.dcm")["pixel_mm"]) == pytest.approx(FLAGS["pixel_mm"], rel=1e-5)

    outcome = flows.run(folder, study, **FLAGS)
    assert row_of(study, "frames")["pixel_mm"] == row["pixel_mm"] and row_of(study, "frames")["pav_pct"]
    assert "pixel_mm" in outcome.notices[0]


def test_a_folder_that_was_still_being_copied_is_not_counted_twice(tmp_path):
    (folder := tmp_path / "frames").mkdir()
    for count in (40, 56):
        for number, image in enumerate(images(count=count), 1):
            cv2.imwrite(folder / f"{number}.png", image)
        flows.run(folder, tmp_path / "study", **FLAGS)
    assert {row["frames"]: row["status"] for row in table(tmp_path / "study")} == {"40": "excluded", "56": "ok"}


def test_another_model_or_setting_needs_redo_which_keeps_the_old_tables(study, inputs, tmp_path):
    other = shutil.copytree(STARTER, tmp_path / "other")
    card = Card.read(other)
    replace(card, name="other", recipe=replace(card.recipe, steady=False)).write(other)
    before = all_tables(study)
    for change in ({"model": other}, {"frames": "all"}):
        with pytest.raises(UsageError, match="--redo"):
            flows.run(inputs, study, **change)
    assert all_tables(study) == before

    flows.run([], study, model=other, redo=True)
    assert {row["model"].split()[0] for row in table(study)} == {"other"}
    assert (
        next(study.glob("results/previous/*/frames.csv")).read_text() == before["frames"] != all_tables(study)["frames"]
    )


def test_an_approval_outlives_a_rerun_and_a_release_and_redo_voids_it(study, inputs, monkeypatch, tmp_path):
    pullback, frame = id_of(study, "first.dcm"), int(frames_of(study, "first.dcm")[3]["frame"])
    studies.import_contours(
        study, pullback, write_contours(tmp_path / "c.json", {frame: (ellipse(20), ellipse(50))}), "Ada"
    )
    studies.approve(study, pullback, "Ada")
    approved, corrected = all_tables(study), frames_of(study, "first.dcm")[3]
    flows.run(inputs, study)
    monkeypatch.setattr(stages, "METHOD", stages.METHOD + 1)
    with pytest.raises(UsageError, match="other numbers"):
        flows.run(inputs, study)
    assert all_tables(study) == approved and row_of(study, "first.dcm")["approved_by"] == "Ada"
    assert pullback not in studies.status(study).unapproved

    flows.run(inputs, study, redo=True)
    assert (row_of(study, "first.dcm")["approved_by"], frames_of(study, "first.dcm")[3]) == ("", corrected)
    assert studies.history_of(study)[-1].what == "approval voided"


def test_all_frames_give_the_volumes_of_the_gated_ones(tmp_path):
    for frames in ("ed", "all"):
        flows.run(save_short(tmp_path / "a.dcm"), tmp_path / frames, frames=frames)
    assert len(table(tmp_path / "all", "frames")) == 56
    assert float(table(tmp_path / "all")[0]["tav_mm3"]) == pytest.approx(
        float(table(tmp_path / "ed")[0]["tav_mm3"]), rel=1e-4
    )


def test_the_header_decides_gating_and_range(tmp_path):
    frames, study = images(count=60), tmp_path / "study"
    paths = [
        save_dicom(
            tmp_path / "ecg", frames, RWaveTimeVector=[250, 1250, 2250, 3250, 4250], IVUSPullbackStartFrameNumber=13
        ),
        save_dicom(tmp_path / "manual", frames[1:], IVUSAcquisition="MANUAL_PULLBACK"),
        save_dicom(tmp_path / "gated", images()[::10], replace(CALIBRATION, gated=True, fps=1.25)),
    ]
    flows.run(paths, study, speed_mm_s=0.5)
    found = [(row["frame"], float(row["position_mm"]), row["included"]) for row in frames_of(study, "ecg")]
    assert found == [("4", 0, "false"), *((str(16 + 12 * k), pytest.approx(0.25 + k), "true") for k in range(4))]
    assert (row_of(study, "manual")["speed_mm_s"], row_of(study, "manual")["tav_mm3"]) == ("", "")
    assert [float(row["position_mm"]) for row in frames_of(study, "gated")] == pytest.approx(0.8 * np.arange(22))


def test_what_is_not_a_pullback_in_motion_gives_a_reason_and_no_volumes(tmp_path):
    rng, study = np.random.default_rng(0), tmp_path / "study"
    angiogram = np.full((30, 256, 256), 170, np.uint8)
    for k, frame in enumerate(angiogram):
        cv2.polylines(frame, [np.array([[20, 30], [90, 60 + k], [130, 150], [220 - k, 200]])], False, 60, 9)
    sources = {
        "noise": (rng.integers(0, 256, (30, 256, 256), np.uint8), CALIBRATION),
        "angiogram": (angiogram + rng.integers(0, 20, angiogram.shape, np.uint8), CALIBRATION),
        "wrong scale": (images(count=40), replace(CALIBRATION, pixel_mm=(0.004, 0.004))),
        "shuffled": (rng.permutation(images()), CALIBRATION),
    }
    flows.run([save_dicom(tmp_path / name, *source) for name, source in sources.items()], study)
    reasons = {"noise": "no vessel", "angiogram": "no vessel", "wrong scale": "mm across", "shuffled": "no heartbeat"}
    for name, words in reasons.items():
        row = row_of(study, name)
        assert words in row["reason"] and row["pav_pct"] == ""
        assert name == "shuffled" or (row["status"], row["mla_mm2"], frames_of(study, name)) == ("failed", "", [])


def test_a_second_run_on_one_study_is_refused(study, inputs):
    with Study(study).running(), pytest.raises(UsageError, match="Another run"):
        flows.run(inputs, study)


@pytest.mark.parametrize("options", [{"device": "cuda:99"}, {"model": "nothing"}, {"pixel_mm": 20}])
def test_a_wrong_call_starts_no_study(inputs, tmp_path, options):
    with pytest.raises(UsageError):
        flows.run(inputs, tmp_path / "study", **options)
    assert not (tmp_path / "study" / "study.json").exists()


def test_a_manifest_that_corrects_a_label_undoes_nothing_else(tmp_path):
    source, study = save_short(tmp_path / "a.dcm"), tmp_path / "study"
    labels = ["path", "subject", "visit", "vessel"]

    def after(name, columns, *row):
        flows.run(write_rows(tmp_path / name, labels + columns, [row[0], row[1], "baseline", "LAD", *row[2:]]), study)
        return [row_of(study, "a.dcm")[column] for column in ("subject", "speed_mm_s", "status")]

    assert after("1.csv", ["speed_mm_s", "exclude"], source, "A", 0.5, "withdrew") == ["A", "0.5", "excluded"]
    for _ in range(2):
        assert after("2.csv", [], source, "B") == ["B", "0.5", "excluded"]
    assert after("3.csv", ["exclude"], id_of(study, "a.dcm"), "C", "") == ["C", "0.5", "ok"]
    assert after("2.csv", [], source, "B") == ["C", "0.5", "ok"]
    assert after("2.csv", ["speed_mm_s"], source, "D", "") == ["D", "1", "ok"]


def test_a_mistyped_path_leaves_nothing_once_it_is_corrected(study, inputs, tmp_path):
    for name, statuses in (("secnod.dcm", ["failed", "ok", "ok"]), ("second.dcm", ["ok", "ok"])):
        rows = [[inputs / "first.dcm", "007", "baseline", "LAD"], [inputs / name, "007", "week 52", "LAD"]]
        flows.run(write_rows(tmp_path / "m.csv", ["path", "subject", "visit", "vessel"], *rows), study)
        assert sorted(row["status"] for row in table(study)) == statuses
    assert table(study, "serial")[0]["pav_change"]
