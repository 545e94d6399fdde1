import json
import shutil
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from browser import chromium, review_server
from helpers import CONSOLE, all_tables, ellipse, frames_of, id_of, row_of, stamps, table, wait_for
from playwright.sync_api import expect

from ivusflow import flows
from ivusflow.study import approve, verify

needs_chromium = pytest.mark.skipif(
    not shutil.which("chromium"), reason="Chromium is not installed; .ci/run installs it"
)


def ask(url, body=None, **headers):
    request = urllib.request.Request(url, body and json.dumps(body).encode(), headers)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return response.status, response.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


def press(page, *keys):
    """Press keys, and wait until the page has done all that they ask."""
    for key in keys:
        page.keyboard.press(key)
    page.evaluate("import('./page.js').then((module) => module.inTurn(() => {}))")
    expect(page.locator("#message.error")).to_have_count(0)


@needs_chromium
def test_a_readers_work_reaches_the_tables_and_outlives_a_kill_and_a_rerun(study, inputs):
    pullback, before, (pair_before,) = id_of(study, "first.dcm"), frames_of(study, "first.dcm"), table(study, "serial")
    length_mm = float(row_of(study, "first.dcm")["length_mm"])
    with review_server(study, "Ada") as url, chromium() as page:
        page.goto(url)
        page.get_by_role("link", name=pullback).click()
        expect(page.locator("#frame")).to_contain_text(
            f"Frame {max(before, key=lambda row: float(row['uncertainty']))['frame']} "
        )
        assert "baseline" not in page.content()

        press(page, "PageUp", "PageUp", "PageUp", "ArrowRight", "l", "_", "_", "_", "u")
        press(page, "ArrowRight", "e")
        box = page.locator("#section").bounding_box()
        centre = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
        reach_mm = json.loads(ask(f"{url}api/pullbacks/{pullback}")[1])["radius_mm"]
        circle = [
            centre + 3.4 / reach_mm * min(box["width"], box["height"]) / 2 * np.array([np.cos(a), np.sin(a)])
            for a in np.linspace(0, 6.4, 65)
        ]
        page.keyboard.down("Shift")
        page.mouse.move(*circle[0])
        page.mouse.down()
        for point in circle:
            page.mouse.move(*point)
        page.mouse.up()
        page.keyboard.up("Shift")
        press(
            page,
            "ArrowRight",
            "ArrowRight",
            "i",
            "ArrowRight",
            "x",
            "ArrowRight",
            "ArrowRight",
            ".",
            "g",
            " ",
            "t",
            "z",
            "b",
            " ",
            "a",
        )
        expect(page.locator("#figures")).to_contain_text("Approved")
        pav_shown = page.locator("#figures b").first.inner_text()

        press(page, "Escape")
        page.get_by_role("link", name="007 · LAD").click()
        expect(page.locator("#verdict")).to_contain_text("Automatic match")
        assert pullback not in page.content() + page.url and "week" not in page.content()
        press(page, "ArrowUp", "ArrowUp", "l")
        expect(page.locator("#verdict")).to_contain_text("Landmarks: 1 · confirmed by Ada")
        marked = [int(page.locator(f"#frame-{side}").inner_text().split()[3]) for side in "AB"]
        wait_for(lambda: table(study, "serial")[0]["confirmed_by"])

    tables = all_tables(study)
    flows.run(inputs / "manifest.csv", study)
    assert all_tables(study) == tables and verify(study) == []
    after, row = frames_of(study, "first.dcm"), row_of(study, "first.dcm")
    radius_mm = np.sqrt(float(before[1]["lumen_mm2"]) / np.pi)
    assert float(after[1]["lumen_mm2"]) == pytest.approx(np.pi * (radius_mm - 0.08) ** 2, rel=0.005)
    assert float(after[2]["eem_mm2"]) == pytest.approx(np.pi * 3.4**2, rel=0.01)
    assert [k for k, each in enumerate(after) if each["included"] == "false"] == [4, 5]
    assert int(after[7]["frame"]) == int(before[7]["frame"]) + 1 and after[9:] == before[9:]
    at = [float(each["position_mm"]) for each in before]
    assert float(row["length_mm"]) == pytest.approx(length_mm - (at[5] + at[6] - at[3] - at[4]) / 2, abs=1e-3)
    assert (row["approved_by"], f"{float(row['pav_pct']):.2f}") == ("Ada", pav_shown)
    # That circle and that landmark are wrong, so the change is uneven, and waits for a look at the other visit.
    assert "too unsure" in table(study, "serial")[0]["reason"]
    approve(study, id_of(study, "second.dcm"), "Ada")
    (pair,) = table(study, "serial")
    assert abs(float(pair["offset_mm"])) == pytest.approx(abs(marked[0] - marked[1]) / 12, abs=1e-3)
    assert abs(float(pair["offset_mm"]) - float(pair_before["offset_mm"])) > 1


def test_two_readers_and_a_run_lose_none_of_each_others_work(study, inputs):
    pullback, beats = id_of(study, "first.dcm"), [int(row["frame"]) - 1 for row in frames_of(study, "first.dcm")]

    def draw(url, frame, radius):
        edit = {"type": "draw", "frame": frame, "border": "lumen", "points": ellipse(radius).tolist()}
        return ask(f"{url}api/pullbacks/{pullback}/edit", {"edit": edit})[0]

    def areas_seen(url):
        return [row["lumen"] for row in json.loads(ask(f"{url}api/pullbacks/{pullback}")[1])["frames"]]

    with review_server(study, "Ada") as ada, review_server(study, "Ben") as ben, ThreadPoolExecutor(4) as pool:
        models, seen = areas_seen(ben), json.loads(ask(f"{ada}api/pullbacks/{pullback}")[1])["seen"]
        assert draw(ada, beats[0], 15) == 200 and areas_seen(ben) == models
        night = pool.submit(flows.run, inputs, study)
        assert set(pool.map(draw, [ada, ben] * len(beats), np.repeat(beats, 2).tolist(), [15, 18] * len(beats))) == {
            200
        }
        assert not night.result().failed
        assert areas_seen(ben) == pytest.approx([np.pi * (18 * CONSOLE.pixel_mm) ** 2] * len(beats), rel=0.005)
        assert ask(f"{ada}api/pullbacks/{pullback}/approve", {"seen": seen})[0] == 409
    flows.run(inputs, study)
    assert [float(row["lumen_mm2"]) for row in frames_of(study, "first.dcm")] == pytest.approx(
        [np.pi * (15 * CONSOLE.pixel_mm) ** 2] * len(beats), rel=0.005
    )


def test_a_request_without_the_token_or_from_elsewhere_reads_and_changes_nothing(study):
    edit = f"api/pullbacks/{id_of(study, 'first.dcm')}/edit", {"edit": {"type": "segment", "segment": [0, 50]}}
    with review_server(study, "Ada") as url:
        bare, before = url.rsplit("/", 2)[0] + "/", stamps(study / "entered")
        for path, body in (("", None), ("api/work", None), edit):
            refusals = [
                ask(bare + path, body),
                ask(f"{url[:-2]}~/{path}", body),
                ask(url + path, body, Origin="http://127.0.0.1:1"),
                ask(url + path, body, Host="elsewhere.invalid"),
                ask(url + path, body, **{"Sec-Fetch-Site": "cross-site"}),
            ]
            assert refusals == [(403, b"")] * 5
        assert stamps(study / "entered") == before
        assert ask(url + edit[0], edit[1])[0] == 200


@needs_chromium
def test_the_report_opens_offline_and_its_links_lead_to_pictures(finished):
    with chromium() as page:
        page.goto((finished / "report" / "index.html").as_uri())
        page.get_by_role("link", name="007").click()
        expect(page.locator("figure polygon")).to_have_count(32)
        page.get_by_role("link", name=id_of(finished, "first.dcm")).click()
        expect(page.locator(".figures")).to_contain_text(f"{float(row_of(finished, 'first.dcm')['pav_pct']):.1f}")
        expect(page.locator("figure image")).to_have_count(len(frames_of(finished, "first.dcm")))
