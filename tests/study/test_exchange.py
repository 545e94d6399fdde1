import json
import shutil
import subprocess

import cv2
import nibabel
import numpy as np
import pydicom
import pytest
import zarr
from helpers import (
    CONSOLE,
    all_tables,
    cli,
    ellipse,
    frames_of,
    id_of,
    images,
    row_of,
    table,
    true_contours,
    write_contours,
)

from ivusflow import flows
from ivusflow.models.labelled import HELD_OUT, load_example
from ivusflow.storage.contours import read_contours
from ivusflow.storage.study_folder import Study
from ivusflow.study import UsageError, approve, assign, evaluate, export, export_ivus2011, import_contours
from ivusflow.study.edits import Draw, MoveBeat, apply_edit
from ivusflow.study.training_data import find_labels
from ivusflow.vessel.contours import area, label_mask

FILES = {"png": "{}", "nifti": "{}_seg.nii.gz", "echoplaque": "{}.xml", "holorama": "{}_contours_ho_0_1_0.json"}


def areas(study):
    return np.array([[row["frame"], row["lumen_mm2"], row["eem_mm2"]] for row in frames_of(study, "first.dcm")], float)


@pytest.mark.parametrize("form", FILES)
def test_contours_come_back_with_their_areas_and_their_places(study, tmp_path, form):
    pullback, before = id_of(study, "first.dcm"), areas(study)
    export(study, form, tmp_path / "out")
    import_contours(study, pullback, tmp_path / "out" / FILES[form].format(pullback), "Ada")
    assert {row["drawn_by"] for row in frames_of(study, "first.dcm")} == {"Ada"}
    assert areas(study) == pytest.approx(before, rel=0.005)
    assert all(row["mean_distance_mm"] < 0.25 * CONSOLE.pixel_mm for row in evaluate(study, "Ada").rows[:2])


def test_other_tools_read_the_frames_at_their_scale(study, tmp_path):
    pullback = id_of(study, "first.dcm")
    for form in ("nifti", "holorama"):
        export(study, form, tmp_path)
    group = zarr.open_group(study / "pullbacks" / pullback / "frames.zarr", mode="r")
    volume, dicom = nibabel.load(tmp_path / f"{pullback}_image.nii.gz"), pydicom.dcmread(tmp_path / f"{pullback}.dcm")
    for frames in (group["0"][:], np.asarray(volume.dataobj).T, dicom.pixel_array):
        assert (frames == images())[:, 50:110, 50:200].mean() > 0.999
    scale = group.attrs["ome"]["multiscales"][0]["datasets"][0]["coordinateTransformations"][0]["scale"]
    assert scale[::-1] == pytest.approx([CONSOLE.pixel_mm, CONSOLE.pixel_mm, 1 / 12]) == volume.header.get_zooms()


def test_the_structured_report_holds_the_areas_and_passes_dciodvfy(study, tmp_path):
    pullback = id_of(study, "first.dcm")
    export(study, "dicom-sr", tmp_path)
    report = pydicom.dcmread(tmp_path / f"{pullback}_sr.dcm")
    values = [float(each.value) for each in report.iterall() if each.keyword == "NumericValue"]
    assert np.reshape(values, (-1, 4))[:, :2] == pytest.approx(areas(study)[:, 1:], rel=1e-4)
    assert report.PatientID == pullback
    if not shutil.which("dciodvfy"):
        pytest.skip("dciodvfy is not installed; .ci/run installs it")
    for name in (f"{pullback}_sr.dcm", f"{pullback}.dcm"):
        findings = subprocess.run(["dciodvfy", tmp_path / name], capture_output=True, text=True).stderr
        assert findings and not [line for line in findings.splitlines() if line.startswith("Error")], findings


@pytest.mark.parametrize("labels", [(0, 1, 2), (0, 2, 1), (0, 127, 255)])
def test_the_enclosed_label_of_a_mask_is_the_lumen(study, tmp_path, labels):
    (tmp_path / "masks").mkdir()
    cv2.imwrite(
        tmp_path / "masks" / "12.png",
        np.array(labels, np.uint8)[label_mask(ellipse(30, centre=(137, 127)), ellipse(40), (256, 256))],
    )
    import_contours(study, id_of(study, "first.dcm"), tmp_path / "masks", "Ada")
    (row,) = (row for row in areas(study) if row[0] == 12)
    assert row[1:] == pytest.approx(np.pi * (np.array([30, 40]) * CONSOLE.pixel_mm) ** 2, rel=0.01)


@pytest.mark.parametrize(
    ("contours", "words"),
    [
        ({999: (ellipse(20), ellipse(40))}, "no frame 999"),
        ({3: (ellipse(40), ellipse(20))}, "inside the EEM"),
        ({3: (ellipse(1, centre=(5, 5)),)}, "in pixels"),
    ],
)
def test_contours_that_cannot_be_right_change_nothing(study, tmp_path, contours, words):
    before = all_tables(study)
    with pytest.raises(UsageError, match=words):
        import_contours(
            study, id_of(study, "first.dcm"), write_contours(tmp_path / "c.json", true_contours([5]) | contours), "Ada"
        )
    assert all_tables(study) == before and not (study / "entered" / "reads").exists()


def test_only_the_first_reader_reaches_the_results_until_the_read_is_reassigned(study, tmp_path):
    pullback, frame = id_of(study, "first.dcm"), int(areas(study)[4, 0])
    for reader, radius in (("Ada", 20), ("Ben", 25)):
        import_contours(
            study, pullback, write_contours(tmp_path / "c.json", {frame: (ellipse(radius), ellipse(60))}), reader
        )
    assert approve(study, pullback, "Ben") == [pullback] and row_of(study, "first.dcm")["approved_by"] == ""
    assert areas(study)[4, 1] == pytest.approx(np.pi * (20 * CONSOLE.pixel_mm) ** 2, rel=0.005)
    assign(study, pullback, "Ben", reason="Ada has left")
    assert areas(study)[4, 1] == pytest.approx(np.pi * (25 * CONSOLE.pixel_mm) ** 2, rel=0.005)
    assert row_of(study, "first.dcm")["approved_by"] == "Ben"
    import_contours(study, pullback, write_contours(tmp_path / "c.json", {frame: (ellipse(26),)}), "Ben")
    assert row_of(study, "first.dcm")["approved_by"] == ""


def test_evaluate_scores_the_models_own_contours_on_every_traced_frame(study, tmp_path):
    pullback, before = id_of(study, "first.dcm"), areas(study)
    truth = true_contours([*before[:5, 0], before[0, 0] + 3])
    content = json.loads(write_contours(tmp_path / "a.json", truth).read_text())
    for frame in list(content)[:2]:
        content[frame]["calcium"] = {"contours": [[[1, 2], [1, 2]]]}
    (tmp_path / "a.json").write_text(json.dumps(content))
    import_contours(study, pullback, tmp_path / "a.json", "Ada")
    import_contours(
        study, pullback, write_contours(tmp_path / "b.json", {k: np.add(pair, 6) for k, pair in truth.items()}), "Ben"
    )
    assert evaluate(study, "Ada").rows[0]["area_bias_mm2"] == pytest.approx(
        np.mean(before[:5, 1] - [area(truth[int(k)][0]) * CONSOLE.pixel_mm**2 for k in before[:5, 0]]), abs=0.02
    )

    cli("evaluate", study, "--reference", "Ada", "Ben")
    rows = {(row["reference"], row["group"], row["border"]): row for row in table(study, "evaluation")}
    assert (rows["Ada", "all", "eem"]["frames"], rows["Ada", "calcium", "eem"]["frames"]) == ("6", "2")
    assert 1 > float(rows["Ada", "all", "eem"]["jaccard"]) > 0.9 > float(rows["Ben", "all", "eem"]["jaccard"])
    assert float(rows["Ada + Ben", "all", "eem"]["williams_hausdorff"]) > 1


def test_ivus_2011_keeps_its_training_frames_out_of_its_test_set(tmp_path):
    for part, patients in (("Training_Set", [1]), ("Test_Set", [1, 2, 3])):
        for name in ("DCM", "LABELS"):
            (folder := tmp_path / part / "Data_set_B" / name).mkdir(parents=True)
        for patient in patients:
            for k in range(1, 6):
                cv2.imwrite(
                    folder.with_name("DCM") / f"frame_0{patient}_0001_00{k}.png", np.full((384, 384), k, np.uint8)
                )
            for border, radius in (("lum", 50), ("med", 80)):
                np.savetxt(folder / f"{border}_frame_0{patient}_0001_003.txt", ellipse(radius), delimiter=",")
    assert export_ivus2011(tmp_path, tmp_path / "out") == {"train": 1, "held-out": 2}
    example = load_example(tmp_path / "out" / HELD_OUT / "frame_02_0001_003.npz")
    assert [frame[0, 0] for frame in example.frames] == [1, 2, 3, 4, 5]
    assert area(example.eem_mm) == pytest.approx(np.pi * (80 * 0.026) ** 2, rel=0.005)


@pytest.mark.parametrize(("lumen", "eem"), [((20, 10, (150, 127)), (45, 45)), ((40, 40), (41, 40, (130, 127.5)))])
def test_a_slit_in_much_plaque_and_a_thin_crescent_of_wall_are_both_read_rightly(tmp_path, lumen, eem):
    cv2.imwrite(tmp_path / "1.png", label_mask(ellipse(*lumen), ellipse(*eem), (256, 256)))
    (tracing,) = read_contours(tmp_path, 1, (256, 256)).values()
    assert area(np.array(tracing.lumen)) == pytest.approx(np.pi * lumen[0] * lumen[1], rel=0.02)


def test_another_tools_gated_frames_reach_the_volumes_and_stray_frames_do_not(study, tmp_path):
    pullback, beats = id_of(study, "first.dcm"), areas(study)[:, 0].astype(int)
    circles, before = (ellipse(20), ellipse(40)), row_of(study, "first.dcm")["pav_pct"]
    stray = write_contours(tmp_path / "a.json", {beats[3] + 5: circles[:1]})
    assert "1 of them are not gated" in cli("import", study, pullback, stray, "--reader", "Ada")
    approve(study, pullback, "Ada")
    flows.run([], study)
    assert (row_of(study, "first.dcm")["pav_pct"], row_of(study, "first.dcm")["approved_by"]) == (before, "Ada")
    own = dict.fromkeys((beats + np.where(beats > 100, -2, 2)).tolist(), circles)
    assert import_contours(study, pullback, write_contours(tmp_path / "b.json", own), "Ada").ungated == 0
    assert float(row_of(study, "first.dcm")["pav_pct"]) == pytest.approx(75, abs=0.01)


def test_a_border_that_came_along_with_a_moved_beat_is_not_the_readers(study):
    pullback, beat = Study(study)[id_of(study, "first.dcm")], int(areas(study)[3, 0]) - 1
    apply_edit(pullback, "Ada", MoveBeat(beat, beat + 1))
    undo = apply_edit(pullback, "Ada", Draw(beat + 1, "lumen", ellipse(12).tolist()))
    assert pullback.read_of_record().tracings[beat + 1].drawn == ["lumen"] and not find_labels([study])
    apply_edit(pullback, "Ada", undo)
    assert pullback.read_of_record().tracings[beat + 1].drawn == []
