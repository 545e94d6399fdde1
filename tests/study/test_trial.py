import copy
from dataclasses import replace

import numpy as np
import pytest
from helpers import (
    CALIBRATION,
    CONSOLE,
    all_tables,
    cli,
    flip,
    frames_of,
    id_of,
    images,
    save_dicom,
    stamps,
    table,
    true_contours,
    visit,
    write_contours,
    write_rows,
)

from ivusflow import flows
from ivusflow.models.simulator.anatomy import Artery
from ivusflow.models.simulator.console import BEAMS
from ivusflow.models.simulator.pullback import Pullback
from ivusflow.study import (
    UsageError,
    approve,
    compare,
    confirm_match,
    history_of,
    import_contours,
    lock,
    unlock,
    verify,
)
from ivusflow.vessel.contours import area

HEADER = ["path", "subject", "visit", "vessel", "site", "exclude"]


def relabel(study, tmp_path, **rows):
    manifest = write_rows(
        tmp_path / "m.csv", HEADER, *([id_of(study, f"{name}.dcm"), *row] for name, row in rows.items())
    )
    flows.run(manifest, study)
    return table(study, "serial")


def test_the_visits_order_comes_from_their_names(study, tmp_path):
    (forwards,) = table(study, "serial")
    (backwards,) = relabel(study, tmp_path, first=["007", "Week 104", "lad"], second=["007", "week 8", "LAD"])
    for name in ("pav_change", "offset_mm"):
        assert float(backwards[name]) == pytest.approx(-float(forwards[name]), abs=0.2)


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        (["007", "A", "LAD"], ["007", "B", "LAD"], "cannot be told"),
        (["007", "baseline", "LAD", "Oslo"], ["007", "week 52", "LAD", "Lund"], "no baseline at this site"),
        (["007", "baseline", "LAD", "", "withdrew"], ["007", "week 52", "LAD"], "no baseline"),
    ],
)
def test_doubtful_labels_give_a_reason_and_no_endpoint(study, tmp_path, first, second, words):
    rows = relabel(study, tmp_path, first=first, second=second)
    assert rows and all(words in row["reason"] and not row["pav_change"] for row in rows)


def test_two_pullbacks_for_one_visit_or_two_labels_for_one_pullback_block_the_endpoint(study, tmp_path):
    before = table(study, "serial")
    save_dicom(tmp_path / "again.dcm", images(later=True, first=9, count=60))
    save_dicom(tmp_path / "copy.dcm", images())
    for row, words in (
        (["again.dcm", "007", "w52", "LAD", ""], "are both"),
        (["copy.dcm", "008", "baseline", "LAD", ""], "disagree"),
    ):
        flows.run(write_rows(tmp_path / "m.csv", HEADER, row), study)
        assert words in table(study, "serial")[0]["reason"] and not table(study, "serial")[0]["pav_change"]
        flows.run(write_rows(tmp_path / "m.csv", HEADER, [*row, "sent in error"]), study)
        assert table(study, "serial") == before


def test_dates_that_contradict_the_names_give_no_endpoint(study, tmp_path):
    flows.run(
        [
            save_dicom(tmp_path / date, images(later), StudyDate=date)
            for later, date in ((False, "20260301"), (True, "20250301"))
        ],
        study,
    )
    assert "dates" in table(study, "serial")[0]["reason"]


def test_another_artery_does_not_match_until_a_reader_sets_a_landmark(study, tmp_path):
    rng = np.random.default_rng(11)
    other = Pullback(rng, Artery(rng, 25, radius_mm=2.1, burden=0.45, lesions=0), CONSOLE, visit()[0].protocol)
    save_dicom(tmp_path / "other.dcm", np.stack([frame.image for frame in other]), CALIBRATION)
    flows.run(write_rows(tmp_path / "m.csv", HEADER, ["other.dcm", "007", "week 104", "LAD"]), study)
    matched, refused = table(study, "serial")
    assert matched["pav_change"] and not refused["pav_change"] and "do not match" in refused["reason"]
    confirm_match(study, id_of(study, "other.dcm"), "Ada", landmarks=[(121, 1)])
    assert "too unsure" in table(study, "serial")[1]["reason"]  # Two arteries differ unevenly.
    approve(study, [id_of(study, name) for name in ("first.dcm", "other.dcm")], "Ada")
    row = table(study, "serial")[1]
    assert (float(row["offset_mm"]), row["confirmed_by"]) == (pytest.approx(10), "Ada")
    assert row["flags"] == "under_10mm;uncertain_borders"


def test_a_catheter_that_turns_unevenly_does_not_pass_for_a_change_in_plaque(study, tmp_path):
    even, error_beams = visit()[0], 14 * np.sin(np.linspace(0, 2 * np.pi, BEAMS) + 4)
    uneven = copy.copy(even)
    uneven.console = replace(CONSOLE, distortion=CONSOLE.distortion + error_beams)
    uneven._seed = 1  # No two recordings share their speckle.
    frames = list(uneven)
    save_dicom(tmp_path / "uneven.dcm", np.stack([frame.image for frame in frames]))
    flows.run(write_rows(tmp_path / "m.csv", HEADER, ["uneven.dcm", "007", "week 104", "LAD"]), study)
    beats = [int(row["frame"]) - 1 for row in frames_of(study, "first.dcm")]
    before, after = (
        100 - 100 * sum(area(each[k].lumen_px) for k in beats) / sum(area(each[k].eem_px) for k in beats)
        for each in (visit()[1], frames)
    )
    row = table(study, "serial")[1]
    assert after - before > 2 and float(row["distortion_pav_change"]) == pytest.approx(before - after, abs=0.3)
    assert abs(float(row["pav_change"])) < 1 and row["flags"] == "distortion_corrected" and not verify(study)


def test_a_lumen_that_hardly_shows_flags_its_pair_until_a_reader_has_drawn_it(tmp_path):
    rows, study = [], tmp_path / "study"
    for name, when, blood_share in (("first", "baseline", 0), ("clear", "week 52", 0), ("murky", "week 104", 1)):
        pullback = copy.deepcopy(visit(later=name != "first")[0])
        pullback.tissue.blood = blood_share * pullback.tissue.plaque
        save_dicom(tmp_path / f"{name}.dcm", np.stack([frame.image for frame in pullback]))
        rows.append([f"{name}.dcm", "007", when, "LAD"])
    flows.run(write_rows(tmp_path / "m.csv", HEADER, *rows), study)
    assert ["uncertain_borders" in row["flags"] for row in table(study, "serial")] == [False, True]
    drawn = true_contours([row["frame"] for row in frames_of(study, "murky.dcm")], later=True)
    import_contours(study, id_of(study, "murky.dcm"), write_contours(tmp_path / "c.json", drawn), "Ada")
    row = table(study, "serial")[1]
    assert row["pav_change"] and "uncertain_borders" not in row["flags"]


def test_a_lumen_that_cannot_be_seen_gives_no_endpoint_until_a_reader_approves(study, tmp_path):
    dark = copy.deepcopy(visit(later=True)[0])
    dark.console = replace(CONSOLE, noise_floor=dark.tissue.plaque + 0.2)
    save_dicom(tmp_path / "dark.dcm", np.stack([frame.image for frame in dark]))
    flows.run(write_rows(tmp_path / "m.csv", HEADER, ["dark.dcm", "007", "week 104", "LAD"]), study)
    seen, unseen = table(study, "serial")
    assert seen["pav_change"] and not unseen["pav_change"] and "too unsure" in unseen["reason"]
    approve(study, id_of(study, "dark.dcm"), "Ada")
    confirm_match(study, id_of(study, "dark.dcm"), "Ada")
    row = table(study, "serial")[1]
    assert row["pav_change"] and "uncertain_borders" in row["flags"] and not verify(study)


def test_plaque_that_is_lost_in_a_part_of_one_visit_does_not_pass_for_regression(study, tmp_path):
    lost = copy.deepcopy(visit(later=True)[0])
    vars(lost.tissue).update(plaque=lost.tissue.blood, intima=0, core=0, patchy_plaque=0)
    lost._stillness, frames = 0, images(later=True)
    frames[60:130] = [frame.image for frame in lost][60:130]
    save_dicom(tmp_path / "lost.dcm", frames)
    flows.run(write_rows(tmp_path / "m.csv", HEADER, ["lost.dcm", "007", "week 104", "LAD"]), study)
    whole, held = table(study, "serial")
    assert not held["pav_change"] and "too unsure" in held["reason"]
    approve(study, [id_of(study, name) for name in ("first.dcm", "lost.dcm")], "Ada")
    confirm_match(study, id_of(study, "lost.dcm"), "Ada")
    assert float(table(study, "serial")[1]["pav_change"]) < float(whole["pav_change"]) - 2


def test_an_uneven_change_between_approved_visits_has_no_endpoint_until_its_match_is_confirmed(study, tmp_path):
    grown, frames = copy.copy(visit(later=True)[0]), images(later=True)
    grown.protocol = replace(grown.protocol, burden_change=0.16)
    frames[60:130] = [frame.image for frame in grown][60:130]
    save_dicom(tmp_path / "focal.dcm", frames)
    flows.run(write_rows(tmp_path / "m.csv", HEADER, ["focal.dcm", "007", "week 104", "LAD"]), study)
    approve(study, [id_of(study, name) for name in ("first.dcm", "focal.dcm")], "Ada")
    even, held = table(study, "serial")
    assert even["pav_change"] and not held["pav_change"] and "confirm the match" in held["reason"]
    assert float(held["match_confidence"]) > 0.5 and "week 104 is not confirmed" in cli("lock", study, code=2)
    confirm_match(study, id_of(study, "focal.dcm"), "Ada")
    assert float(table(study, "serial")[1]["pav_change"]) > float(even["pav_change"]) + 2 and not verify(study)


def test_the_lock_waits_for_review_and_then_nothing_changes(study, inputs, tmp_path):
    ids = [row["pullback"] for row in table(study)]
    said = cli("lock", study, code=2)
    assert all(f"{each} is not approved" in said for each in ids) and "is not confirmed" in said
    approve(study, ids, "Ada")
    confirm_match(study, id_of(study, "second.dcm"), "Ada")
    digest = lock(study).digest
    before, contours = stamps(study), write_contours(tmp_path / "c.json", true_contours([5]))
    for change in (
        lambda: flows.run(inputs, study),
        lambda: import_contours(study, ids[0], contours, "Ada"),
        lambda: lock(study),
    ):
        with pytest.raises(UsageError, match="is locked"):
            change()
    assert stamps(study) == before and verify(study) == []

    locked = all_tables(study)
    unlock(study, "a query from the site")
    import_contours(study, ids[0], contours, "Ada")
    assert (
        (study / "results" / "locked" / digest[:12] / "frames.csv").read_text()
        == locked["frames"]
        != all_tables(study)["frames"]
    )
    events = [(each.what, each.why) for each in history_of(study)][-4:]
    assert events == [
        ("locked", ""),
        ("unlocked", "a query from the site"),
        ("contours imported", ""),
        ("approval voided", "the results changed"),
    ]


def test_allow_unreviewed_is_on_every_result(study):
    lock(study, allow_unreviewed=True)
    assert all("unreviewed" in row["lock"] for name in ("pullbacks", "frames", "serial") for row in table(study, name))
    assert all("--allow-unreviewed" in page.read_text() for page in study.glob("report/*.html"))


PLACES = [
    "pullbacks/*/frames.zarr/0/c/1/0/0",
    "pullbacks/*/borders-*",
    "entered/reads/*/read-*",
    "results/frames.csv",
    "entered/history.jsonl",
    "models/*/weights*",
    "matches/*",
]


@pytest.mark.parametrize("locked", [False, True])
def test_verify_names_the_place_of_one_changed_byte(study, tmp_path, locked):
    contours = true_contours([frames_of(study, "first.dcm")[2]["frame"]])
    import_contours(study, id_of(study, "first.dcm"), write_contours(tmp_path / "c.json", contours), "Ada")
    if locked:
        lock(study, allow_unreviewed=True)
    for pattern in PLACES:
        flip(path := next(study.glob(pattern)))
        place = (path.parent if "models" in pattern else path).relative_to(study).as_posix()
        assert (faults := verify(study)) and all(fault.startswith(place) for fault in faults), (pattern, faults)
        flip(path)
    assert verify(study) == []
    flip(study / "results" / "serial.csv")
    assert "results/serial.csv" in cli("verify", study, code=1)


def test_arms_are_joined_only_to_a_locked_study_and_to_every_subject(study, tmp_path):
    arms = write_rows(tmp_path / "arms.csv", ["Subject", "Arm"], ["7", "placebo"])
    with pytest.raises(UsageError, match="locked"):
        compare(study, arms, "placebo", tmp_path / "out")
    lock(study, allow_unreviewed=True)
    with pytest.raises(UsageError, match=r"007 no arm.*zeros"):
        compare(study, arms, "placebo", tmp_path / "out")
    with pytest.raises(UsageError, match="--visit: week 52"):
        compare(study, arms, "placebo", tmp_path / "out", visit="week 26")
