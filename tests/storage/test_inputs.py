import zipfile

import cv2
import numpy as np
import pytest
from helpers import images, save_dicom
from hypothesis import given
from hypothesis import strategies as st
from xlsxwriter import Workbook

from ivusflow.storage import history, input_files
from ivusflow.storage.arrays import DamagedFrames, FrameWriter, open_frames
from ivusflow.storage.discovery import Finder, Skipped
from ivusflow.storage.files import seal, unseal
from ivusflow.storage.frame_folder import frame_files
from ivusflow.storage.input_files import InputFile
from ivusflow.storage.manifest import read_manifest
from ivusflow.storage.tables import write_table
from ivusflow.vessel.errors import UsageError

CLEAN = "path,subject,visit,vessel,speed_mm_s\na.dcm,007,week 52,LAD,0.5\n"


def manifest(folder, text):
    (folder / "m.csv").write_bytes(text.encode())
    return read_manifest(folder / "m.csv")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffpath;subject;visit;vessel;speed_mm_s\r\na.dcm;007;week 52;LAD;0,5\r\n;;;;\r\n",
        "Trial manifest\n\nPath, SUBJECT ,Visit,Vessel,Speed (mm/s),notes\n\na.dcm , 007,week 52,LAD,.5,late\n",
        "path,subject,visit,vessel,speed_mm_s\na.dcm,007,week 52,LAD.,0.5\nTotal,,,,0.5\n",
        'vessel\tpath\tsubject\tvisit\tspeed_mm_s\nLAD\t"a.dcm"\t007\tweek 52\t5e-1',
    ],
)
def test_a_manifest_reads_the_same_however_it_is_saved(tmp_path, text):
    assert manifest(tmp_path, text) == manifest(tmp_path, CLEAN)


def test_a_typed_not_available_excludes_nothing(tmp_path):
    ((_, entry),) = manifest(tmp_path, "path,subject,visit,vessel,exclude\na.dcm,007,week 52,LAD,#n/a\n")
    assert entry.exclude == ""


def test_a_workbook_reads_as_its_csv_does(tmp_path):
    with Workbook(tmp_path / "m.xlsx") as book:
        book.add_worksheet("notes").write(0, 0, "Sent in May")
        sheet = book.add_worksheet()
        sheet.write_row(2, 1, ["path", "subject", "visit", "vessel", "speed_mm_s"])
        sheet.write_row(3, 1, ["a.dcm", "007", "week 52", "LAD", 0.5])
    assert read_manifest(tmp_path / "m.xlsx") == manifest(tmp_path, CLEAN)


def with_failed_formula(folder, column, error):
    row = {"path": "a.dcm", "subject": "007", "visit": "week 52", "vessel": "LAD", "speed_mm_s": 0.5}
    row |= dict.fromkeys(["site", "exclude", "notes"], "")
    with Workbook(folder / "m.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, row)
        sheet.write_row(1, 0, row.values())
        if error:
            sheet.write_formula(1, list(row).index(column), "=Z9", None, error)
    return read_manifest(folder / "m.xlsx")


@pytest.mark.parametrize(("column", "error"), [("speed_mm_s", "#DIV/0!"), ("exclude", "#REF!"), ("subject", "#N/A")])
def test_a_failed_formula_is_refused(tmp_path, column, error):
    with pytest.raises(UsageError, match=f"row 2: {column} is {error}"):
        with_failed_formula(tmp_path, column, error)


@pytest.mark.parametrize(("column", "error"), [("exclude", "#N/A"), ("site", "#N/A"), ("notes", "#REF!")])
def test_an_empty_lookup_or_an_error_in_a_foreign_column_changes_nothing(tmp_path, column, error):
    assert with_failed_formula(tmp_path, column, error) == with_failed_formula(tmp_path, column, None)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("007", "#NAME?", "formula"),
        ("0.5", "0,5", "row 2"),
        ("0.5", "fast", "speed_mm_s"),
        ("0.5", "500", "plausible"),
        ("vessel", "artery", "vessel"),
        ("speed_mm_s", "speed", "speed_mm_s"),
    ],
)
def test_an_ambiguous_manifest_is_refused_with_the_cause(tmp_path, old, new, words):
    with pytest.raises(UsageError, match=words):
        manifest(tmp_path, CLEAN.replace(old, new))


@given(st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1).filter(lambda text: text[0] != "'"))
def test_any_label_survives_a_written_table(tmp_path_factory, subject):
    path = tmp_path_factory.mktemp("table") / "m.csv"
    write_table(path, ["path", "subject", "visit", "vessel"], [{"path": "a", "subject": subject}])
    assert read_manifest(path)[0][1].labels.subject == subject


def test_frames_come_in_numeric_order_and_other_files_are_ignored(tmp_path):
    names = ["f10.png", "f9.png", "f1.png", "notes 2.txt", "logo.png", "thumbnail 1.png"]
    assert [file.path.name for file in frame_files([InputFile(tmp_path / name) for name in names])] == names[2::-1]


def test_an_archive_past_the_limit_or_cut_short_is_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for k in range(3):
            archive.writestr(f"{k}.txt", "")
    (tmp_path / "b.zip").write_bytes((tmp_path / "a.zip").read_bytes()[:-9])
    monkeypatch.setattr(input_files, "MOST_MEMBERS", 2)
    many, cut = Finder().at(tmp_path)
    assert "limit" in many.fault and "cut short" in cut.fault


@pytest.mark.parametrize("damage", ["flipped", "missing", "cut"])
def test_a_damaged_shard_never_reads_as_frames(tmp_path, damage):
    frames = np.random.default_rng(0).integers(0, 255, (32, 40, 40), np.uint8)
    FrameWriter(tmp_path, 32, (40, 40)).write_shard(0, frames)
    assert (open_frames(tmp_path).read([31, 2, 2]) == frames[[31, 2, 2]]).all()
    content = (shard := tmp_path / "0/c/0/0/0").read_bytes()
    shard.unlink()
    if damage != "missing":
        shard.write_bytes(content[:-20] if damage == "cut" else content[:99] + bytes([content[99] ^ 1]) + content[100:])
    with pytest.raises(DamagedFrames):
        open_frames(tmp_path).read(slice(0, 32))


def test_no_changed_byte_of_a_record_is_believed():
    line = seal({"area": 1.25})
    assert unseal(line, dict) == {"area": 1.25}
    assert all(
        unseal(line[:k] + bytes([line[k] ^ bit]) + line[k + 1 :], dict) is None
        for k in range(len(line))
        for bit in (1, 128)
    )


def test_a_line_taken_out_of_the_history_shows(tmp_path):
    for what in "abc":
        history.append(tmp_path / "history", what)
    first, _, last = (tmp_path / "history").read_bytes().splitlines(keepends=True)
    (tmp_path / "history").write_bytes(first + last)
    assert [event and event.what for event in history.events(tmp_path / "history")] == ["a", None]


def test_a_later_event_never_hides_damage_at_the_end_of_the_history(tmp_path):
    history.append(path := tmp_path / "history", "a")
    path.write_bytes(path.read_bytes()[:-1] + b"x")
    history.append(path, "b")
    assert [event and event.what for event in history.events(path)] == [None, "b"]


def test_twelve_bit_pictures_keep_their_greys_and_missing_ones_their_time(tmp_path):
    numbers, ramp = [k for k in range(1, 30) if k % 4], np.tile(np.linspace(0, 1, 64), (64, 1))
    for number in numbers:
        cv2.imwrite(tmp_path / f"{number}.png", np.round(4095 * ramp).astype(np.uint16))
    (source,) = Finder().at(tmp_path)
    assert next(source.open().frames([0])) == pytest.approx(255 * ramp, abs=0.6)
    assert source.open().header.calibration.frame_steps == tuple(number - 1 for number in numbers)


def test_stills_in_their_own_folder_are_no_pullback_and_a_sites_study_json_hides_none(tmp_path):
    for number in range(6):
        save_dicom(tmp_path / "SE2" / f"{number}", images(first=number, count=1))
    assert [len(each.files) for each in Finder().at(tmp_path)] == [6]
    cine = save_dicom(tmp_path / "SE1" / "0", images(count=8))
    (tmp_path / "study.json").write_text("{}")
    assert [each.path for each in Finder().at(tmp_path) if not isinstance(each, Skipped)] == [cine]
