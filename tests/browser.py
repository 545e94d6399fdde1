"""A review server, and Chromium to look at it."""

import shutil
import subprocess
from contextlib import contextmanager

from helpers import COMMAND
from playwright.sync_api import sync_playwright

_QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-proxy-server",
]


@contextmanager
def review_server(study, reader):
    """Its address. It is killed at the end, as a crash would."""
    with subprocess.Popen(
        [*COMMAND, "review", study, "--reader", reader, "--no-browser"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.kill()


@contextmanager
def chromium():
    """A page that fails its test if it reports an error or asks for anything beyond this machine."""
    with sync_playwright() as playwright:
        browser, faults = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET), []
        page = browser.new_page(viewport={"width": 1400, "height": 860})
        page.on("pageerror", faults.append)
        page.on("request", lambda r: r.url.startswith(("http://127.0.0.1", "file:", "data:")) or faults.append(r.url))
        yield page
        assert not faults
