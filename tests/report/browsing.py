"""Headless browsers, and what a reader does in a page, which may log no error or request."""

import csv
import io
import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE = 30_000  # Milliseconds; WebGL is drawn in software.
expect.set_options(timeout=PATIENCE)

WINDOW = {"width": 1366, "height": 1000}
PROGRAMS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox-esr", "firefox")}
# Playwright turns Chromium's background networking off by itself, but only some of Firefox's.
FIREFOX = {
    "channel": "moz-firefox",  # An ordinary Firefox, not Playwright's own build.
    "firefox_user_prefs": {
        "network.dns.disabled": True,
        "network.captive-portal-service.enabled": False,
        "network.trr.mode": 5,
        "browser.region.update.enabled": False,
        "dom.push.connection.enabled": False,
        "browser.download.alwaysOpenPanel": False,  # That panel would take the key Enter.
    },
}


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    return found or pytest.skip(f"the report's browser tests need {names[0]} on PATH")


@contextmanager
def virtual_display():
    """An environment with an X display, without which even a headless Firefox has no WebGL."""
    command = [program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield {**os.environ, "DISPLAY": f":{server.stdout.readline().strip()}"}
        finally:
            server.terminate()


@contextmanager
def launched(name):
    options = {"executable_path": program(*PROGRAMS[name])}
    with ExitStack() as stack:
        if name == "firefox":
            options |= {**FIREFOX, "env": stack.enter_context(virtual_display())}
        downloads = Path(stack.enter_context(TemporaryDirectory()))
        playwright = stack.enter_context(sync_playwright())
        browser = getattr(playwright, name).launch(downloads_path=downloads, **options)
        browser.downloads = downloads
        yield browser
        browser.close()


@contextmanager
def opened(browser, path, **window):
    """The page at `path`, once it is all drawn. Its errors and requests gather in `page.faults`."""
    page = browser.new_page(viewport=WINDOW | window)
    faults = page.faults = []
    page.set_default_timeout(PATIENCE)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(f"{error.message} {error.stack}"))
    page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
    local = (path.as_uri(), "data:", "blob:")
    page.on("request", lambda asked: asked.url.startswith(local) or faults.append(asked.url))
    page.goto(path.as_uri())
    assert not faults
    page.wait_for_selector("body[data-stage=complete]")
    yield page
    assert not faults
    page.close()


def find(page, text):
    page.fill("#find", text)
    page.press("#find", "Enter")


def downloaded_text(page, button):
    page.click(button)
    # Playwright tells of no download in Firefox, so the folder is watched.
    for _ in range(PATIENCE // 50):
        page.wait_for_timeout(50)
        files = list(page.context.browser.downloads.iterdir())
        unfinished = any(file.suffix in (".part", ".crdownload") for file in files)
        if files and not unfinished and (content := files[0].read_bytes()):
            files[0].unlink()
            return content.decode()
    pytest.fail(f"{button} downloaded nothing")


def downloaded(page, button="#download"):
    """The rows of the table that `button` downloads, by id."""
    lines = io.StringIO(downloaded_text(page, button), newline="")
    return {row["id"]: row for row in csv.DictReader(lines, delimiter="\t")}
