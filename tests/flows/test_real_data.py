"""Real pullbacks, which the repository does not hold."""

import json
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from helpers import cli, table

from ivusflow import flows
from ivusflow.storage.contours import read_contours
from ivusflow.storage.dicom_writer import encode_jpeg, write_pullback
from ivusflow.study import evaluate, export, import_contours
from ivusflow.vessel.contours import area

LAD = {"pixel_mm": 0.0227, "fps": 16, "speed_mm_s": 0.5}


def picks(study):
    return np.array([int(row["frame"]) for row in table(study, "frames")])


def test_a_whole_pullback_gives_its_beats_in_any_form(real_data, tmp_path):
    files = sorted((real_data / "lad-nirs").glob("*.jpg"))
    flows.run(real_data / "lad-nirs", tmp_path / "folder", **LAD)
    write_pullback(tmp_path / "lad.dcm", (encode_jpeg(cv2.imread(file), 95) for file in files), **LAD)
    flows.run(tmp_path / "lad.dcm", tmp_path / "dicom")
    write_pullback(tmp_path / "cut.dcm", (file.read_bytes() for file in files[7:]), **LAD | {"fps": 24})
    flows.run(tmp_path / "cut.dcm", tmp_path / "cut")

    assert all(102 <= len(picks(tmp_path / name)) <= 110 for name in ("folder", "cut"))
    assert (np.abs(picks(tmp_path / "folder")[:, None] - 7 - picks(tmp_path / "cut")).min(1) <= 1).mean() >= 0.9
    for name in ("pav_pct", "tav_mm3", "lumen_mm3", "vessel_mm3"):
        assert float(table(tmp_path / "dicom")[0][name]) == pytest.approx(
            float(table(tmp_path / "folder")[0][name]), rel=0.01
        )
    assert "guide_catheter" in table(tmp_path / "folder", "frames")[-1]["flags"]

    before, study = table(tmp_path / "folder")[0], tmp_path / "folder"
    export(study, "echoplaque", tmp_path)
    import_contours(study, before["pullback"], next(tmp_path.glob("*.xml")), "Ada")
    assert int(before["beats_left_out"]) == int(table(study)[0]["beats_left_out"]) > 5


def test_the_starter_overlaps_a_readers_contours(real_data, tmp_path):
    visits = [real_data / "serial-20mhz" / name for name in ("baseline", "follow-up")]
    cli("run", *visits, "--out", tmp_path / "s", "--pixel-mm", 0.02, "--gated", "--fps", 1.31, "--speed-mm-s", 0.5)
    cli("export", tmp_path / "s", "--format", "png", "--out", tmp_path / "png")
    overlaps = {"L": [], "V": []}
    for folder, source in zip(visits, table(tmp_path / "s", "sources"), strict=True):
        for frame in ElementTree.parse(next(folder.glob("*.xml"))).iter("Fm"):
            mask = cv2.imread(tmp_path / "png" / source["pullback"] / f"{int(frame.findtext('Num')) + 1:05}.png", 0)
            for contour in frame.iter("Ctr"):
                points = np.array([point.text.split(",") for point in contour.iter("p")], np.int32)
                drawn, found = (
                    cv2.fillPoly(np.zeros_like(mask), [points], 1) > 0,
                    mask > (contour.findtext("Type") == "L"),
                )
                overlaps[contour.findtext("Type")].append((drawn & found).sum() / (drawn | found).sum())
        import_contours(tmp_path / "s", source["pullback"], next(folder.glob("*.xml")), "author")
    assert len(overlaps["L"]) == 24 and np.mean(overlaps["L"]) >= 0.90 and np.mean(overlaps["V"]) >= 0.90

    first = next(
        row
        for row in table(tmp_path / "s", "frames")
        if row["pullback"] == table(tmp_path / "s", "sources")[0]["pullback"]
    )
    assert (float(first["lumen_mm2"]), float(first["eem_mm2"])) == pytest.approx((5.77, 14.58), abs=0.005)
    rows = evaluate(tmp_path / "s", "author").rows
    assert [row["jaccard"] for row in rows[:2]] == pytest.approx(
        [np.mean(each) for each in overlaps.values()], abs=0.012
    )


def test_one_file_a_frame_is_one_pullback_that_needs_its_pixel_size(real_data, tmp_path):
    flows.run(real_data / "single-frame-dicom", tmp_path)
    assert "pixel size is not known" in table(tmp_path)[0]["reason"]
    flows.run(real_data / "single-frame-dicom", tmp_path, pixel_mm=0.02)
    (row,) = table(tmp_path)
    assert (row["frames"], row["status"], row["pav_pct"], len(table(tmp_path, "frames"))) == ("10", "ok", "", 10)


@pytest.mark.parametrize("name", ["anonymized_contours_ho_0_1_0.json", "anonymized_contours_1_1_1.json"])
def test_holoramas_splines_give_the_areas_that_it_stored(real_data, name):
    content = json.loads((path := real_data / "holorama" / name).read_bytes())
    stored = content.get("lumen_area") or [content[str(k)]["lumen"]["measurements"]["area"] for k in range(439)]
    tracings = read_contours(path, len(stored), (512, 512))
    pixel_mm2 = np.array([stored[k] / area(np.array(each.lumen)) for k, each in tracings.items() if stored[k]])
    assert len(pixel_mm2) > 400 and np.abs(pixel_mm2 / np.median(pixel_mm2) - 1).max() < 0.005
