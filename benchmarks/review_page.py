"""How soon the review page answers on a 6,000-frame pullback: `python benchmarks/review_page.py`. It needs Chromium."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from common import COMMAND, seconds, simulated_file, table
from playwright.sync_api import Page, sync_playwright

from ivusflow import flows

# From a key's press until all that it asks for is fetched and drawn.
_PRESS = """async (key) => {
  const { inTurn } = await import("./page.js");
  const began = performance.now();
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
  await inTurn(() => {});
  return performance.now() - began;
}"""


def measure(page: Page, address: str) -> None:
    def load() -> None:
        page.goto(address)
        page.wait_for_selector("body[data-ready]")

    print(f"the page is usable after {seconds(load):.2f} s")
    for key, name in {"n": "the next most uncertain", "ArrowLeft": "the next beat", ".": "the next frame"}.items():
        shown, times_ms = set(), []
        for _ in range(15):
            times_ms.append(page.evaluate(_PRESS, key))
            shown.add(page.inner_text("#frame"))
        print(f"{name} shows in {np.median(times_ms):.0f} ms, at worst {max(times_ms):.0f} ({len(shown)} frames)")
    page.evaluate(_PRESS, "n")
    print(f"an edit is saved and measured in {np.median([page.evaluate(_PRESS, '+') for _ in range(5)]):.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        flows.run(simulated_file(Path(folder, "long.dcm"), 6000, 512), study := Path(folder, "study"))
        quiet = ["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        serve = [*COMMAND, "review", study, "--reader", "benchmark", "--no-browser"]
        with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as server:
            try:
                url = server.stdout.readline().split()[-1]
                measure(tab, f"{url}#pullbacks/{table(study, 'pullbacks')[0]['pullback']}")
            finally:
                server.terminate()
