import gzip
import sqlite3
import zipfile

import cv2
from helpers import cli, images, save_dicom, table, wait_for, write_rows
from python_calamine import CalamineWorkbook

from ivusflow.storage.arrays import open_frames
from ivusflow.study import export

NAME = "Quixotica"


def test_a_planted_name_is_found_nowhere_and_labels_stay_text(users_server, tmp_path, monkeypatch):
    address, home = users_server
    monkeypatch.setenv("PREFECT_API_URL", address)
    frames, folder, study = images(count=56), tmp_path / f"{NAME} discs", tmp_path / "study"
    for frame in frames:
        cv2.putText(frame, NAME, (1, 12), cv2.FONT_HERSHEY_SIMPLEX, 0.35, (255,))
    tags = dict.fromkeys(("PatientName", "PatientID", "InstitutionName", "ImageComments", "SeriesDescription"), NAME)
    whole = save_dicom(folder / f"{NAME}.dcm", frames, **tags)
    (folder / f"{NAME} cut.dcm").write_bytes(whole.read_bytes()[:200_000])
    (folder / f"{NAME}.pdf").write_bytes(b"%PDF")
    rows = [
        [whole, "=1+1", "<script>alert(1)</script>", "{=2+2}"],
        [folder / f"{NAME} gone.dcm", "<script>", "1", "LAD"],
    ]
    manifest = write_rows(tmp_path / f"{NAME}.csv", ["path", "subject", "visit", "vessel"], *rows)

    said = cli("run", folder, manifest, "--out", study, code=1) + cli("status", study) + cli("history", study)
    for form in ("png", "nifti", "echoplaque", "holorama", "dicom-sr", "xlsx"):
        export(study, form, tmp_path / "out")
    with sqlite3.connect(home / "prefect.db") as database:
        query = "select count(*) from task_run where name like 'ingest%' and state_type = 'FAILED'"
        wait_for(lambda: database.execute(query).fetchone()[0] >= 2)
        recorded = "".join(database.iterdump())
    assert NAME not in said + recorded and "cut short" in recorded
    for path in [*study.rglob("*"), *(tmp_path / "out").rglob("*")]:
        content = path.read_bytes() if path.is_file() and path.name != "sources.csv" else b""
        if path.suffix == ".xlsx":
            content = b"".join(map(zipfile.ZipFile(path).read, zipfile.ZipFile(path).namelist()))
            assert b"<f>" not in content and b"<f " not in content
        content = gzip.decompress(content) if path.suffix == ".gz" else content
        assert NAME not in path.name and NAME.encode() not in content, path
        assert path.suffix != ".html" or b"<script" not in content
    assert (
        frames[0, :14, :55].any()
        and not open_frames(next(study.glob("pullbacks/*/frames.zarr"))).read([0])[0, :14, :55].any()
    )
    assert "'=1+1" in [row["subject"] for row in table(study)]
    book = CalamineWorkbook.from_path(tmp_path / "out" / "results.xlsx")
    sheet = book.get_sheet_by_name("pullbacks", load_merged_cells=False).to_python()
    assert ["=1+1", "<script>alert(1)</script>", "{=2+2}"] in [row[1:4] for row in sheet]
