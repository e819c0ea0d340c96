"""Open pages in Chromium. A test that uses the `chromium` fixture is marked `extra`."""

import os
import shutil
import subprocess

import filelock

from rackproof.integrations.kueueviz.client import BROWSERS

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}
DEBIAN_PACKAGES = ["chromium", "fonts-dejavu-core"]
LIST_TEXT_COLLISIONS = """() => {
    const page = document.querySelector("svg").getBoundingClientRect();
    const texts = [...document.querySelectorAll("text")].filter(text => text.textContent && text.textContent != "≠");
    const boxes = texts.map(text => text.getBoundingClientRect());
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 0.5
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
    return texts.flatMap((text, index) => [
        ...(boxes[index].right > page.right || boxes[index].left < page.left ? [[text.textContent, "edge"]] : []),
        ...texts.filter((_, other) => other > index && overlap(boxes[index], boxes[other]))
            .map(other => [text.textContent, other.textContent]),
    ]);
}"""


def find_browser():
    return next(filter(None, map(shutil.which, BROWSERS)), None)


def launch_chromium():
    """Launch the browser on PATH. As root on Debian, such as in a CI container, install it if there is none."""
    from playwright.sync_api import sync_playwright

    with filelock.FileLock(f"{os.environ['RACKPROOF_LABS']}/browser.lock"):
        if not find_browser() and os.geteuid() == 0 and shutil.which("apt-get"):
            subprocess.run(["apt-get", "update"], check=True)
            subprocess.run(["apt-get", "install", "--yes", *DEBIAN_PACKAGES], check=True)
    assert find_browser(), f"No browser is on PATH. On Debian: apt-get install {' '.join(DEBIAN_PACKAGES)}"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_browser(), args=["--disable-gpu"])


def open_page(chromium, file, fragment="", **options):
    """Open `file`. Return the page and a list that collects external requests, dialogs and page errors."""
    page, unexpected_events = chromium.new_page(offline=True, **options), []
    local_prefixes = ("data:", "blob:", file.as_uri(), (file.parent / "allure/index.html").as_uri())
    page.on("request", lambda request: request.url.startswith(local_prefixes) or unexpected_events.append(request.url))
    page.on("dialog", lambda dialog: (unexpected_events.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", unexpected_events.append)
    page.goto(file.as_uri() + fragment)
    return page, unexpected_events


def list_text_collisions(chromium, svg):
    """Return the texts of `svg` that overlap another text or the edge, in DejaVu Sans, the widest usual font."""
    with chromium.new_page(offline=True) as page:
        page.set_content(f'<style>text {{ font-family: "DejaVu Sans" }}</style>{svg}')
        return page.evaluate(LIST_TEXT_COLLISIONS)
