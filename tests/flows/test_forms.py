"""Every form of DICOM, through a whole run."""

from pathlib import Path

import pydicom
import pytest
from dicom_forms import FORMS, header, save, save_form
from helpers import images, table
from pydicom import uid

from ivusflow import flows
from ivusflow.storage.arrays import open_frames
from ivusflow.study import check

MEASURES = ("pav_pct", "tav_mm3", "lumen_mm3", "length_mm", "mla_mm2")


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    flows.run(save_form("raw", images(count=56), folder), folder / "study", model="starter")
    return table(folder / "study")[0]


@pytest.mark.parametrize("form", FORMS[1:])
def test_every_form_gives_the_same_measures(form, plain, tmp_path):
    outcome = flows.run(save_form(form, images(count=56), tmp_path / "in"), tmp_path / "study")
    (row,) = table(tmp_path / "study")
    assert row["status"] == "ok", row["reason"]
    for name in MEASURES:
        assert float(row[name]) == pytest.approx(float(plain[name]), rel=0.02 if "lossy" in form else 0.01), name
    if "screen" in form:
        assert not open_frames(next(tmp_path.glob("study/pullbacks/*/frames.zarr"))).read([0])[0, :, :190].any()
    elif "lossy" not in form and form != "tall pixels":
        assert row["pullback"] == plain["pullback"]
    if "disc" in form:
        assert outcome.skipped["a still picture"] == 6 and sum(outcome.skipped.values()) == 16
        assert sum("XA" in row["skipped"] for row in table(tmp_path / "study", "sources")) == 1


@pytest.mark.parametrize(
    ("tags", "words"),
    [
        ({"NumberOfFrames": 100_001}, "100,000"),
        ({"NumberOfFrames": -3}, "-3 as the number of frames"),
        ({"Rows": 2049}, "2,048"),
        ({"syntax": uid.MPEG4HP41}, "MPEG-4"),
    ],
)
def test_what_cannot_be_taken_is_refused_from_its_header(tmp_path, tags, words):
    flows.run(save(header(images(count=2), **tags), tmp_path / "a.dcm"), tmp_path / "study")
    assert words in table(tmp_path / "study")[0]["reason"]


def test_pydicoms_own_ultrasound_is_read_rightly_or_refused_with_the_cause(tmp_path):
    folder = Path(pydicom.__file__).parent / "data" / "test_files"
    names = ["examples_ybr_color.dcm", "examples_palette.dcm", "examples_rgb_color.dcm", "examples_jpeg2k.dcm"]
    for name in names:
        (tmp_path / name).write_bytes((folder / name).read_bytes())
    outcome = flows.run(tmp_path, tmp_path / "study")
    (echocardiogram,) = table(tmp_path / "study")
    assert outcome.skipped == {"a still picture": 3}
    assert (echocardiogram["frames"], echocardiogram["status"]) == ("30", "failed") and "pixel_mm" in echocardiogram[
        "reason"
    ]


def test_check_reads_headers_alone_and_its_draft_is_a_manifest(tmp_path):
    disc = save_form("disc", images(count=56), tmp_path)
    found = check(disc, tmp_path / "study")
    (pullback,) = found.pullbacks
    assert (pullback.frames, len(found.skipped), pullback.problems) == (
        56,
        16,
        ["never paired: no subject, visit, vessel"],
    )
    assert not (tmp_path / "study").exists()

    found.draft.write_text(found.draft.read_text().replace("FILE0000,,,", "FILE0000,S1,baseline,LAD"))
    assert check(disc, tmp_path / "study").draft != found.draft
    flows.run(found.draft, tmp_path / "study")
    assert (table(tmp_path / "study")[0]["subject"], table(tmp_path / "study")[0]["calibration_from"]) == (
        "S1",
        "header",
    )
