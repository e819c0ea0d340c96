"""A KueueViz client that drives a real browser."""

import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from rackproof.errors import InfrastructureError, Unsupported

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
READ_PAGE_SCRIPT = Path(__file__).with_name("read_page.js")


class ElementNotFoundError(Exception):
    """The page has no matching element to click."""


class DashboardClient:
    def __init__(self, timeout_seconds: float) -> None:
        browser_path = next(filter(None, map(shutil.which, BROWSERS)), None)
        if browser_path is None:
            raise Unsupported(f"It needs a browser on the PATH: one of {', '.join(BROWSERS)}.")
        try:
            from playwright.sync_api import sync_playwright
        except ImportError:
            raise Unsupported("It needs Playwright: pip install playwright") from None
        self._timeout_seconds = timeout_seconds
        with ExitStack() as exit_stack, _translate_browser_errors("The browser did not start"):
            chromium = exit_stack.enter_context(sync_playwright()).chromium.launch(executable_path=browser_path)
            exit_stack.callback(chromium.close)
            self._page = chromium.new_page(viewport={"width": 1400, "height": 800})
            self._page.set_default_timeout(timeout_seconds * 1000)
            self._exit_stack = exit_stack.pop_all()

    def open(self, url: str) -> None:
        """Load `url`. This is the only page load; later changes come from clicks and backend messages."""
        with (
            _translate_browser_errors("The dashboard did not load and connect to its backend, with no login"),
            self._page.expect_websocket(lambda socket: "/ws/" in socket.url) as websocket_info,
        ):
            response = self._page.goto(url)
            if response and not response.ok:
                raise InfrastructureError(
                    f"The dashboard at {urlsplit(url).hostname} answers {response.status} {response.status_text}."
                )
        self._backend_url = "http" + websocket_info.value.url.removeprefix("ws").partition("/ws/")[0]

    def has_flavor(self, name: str) -> bool:
        """Return whether the backend finds the ResourceFlavor `name`. This endpoint reads directly from the cluster."""
        with _translate_browser_errors("The dashboard's backend did not answer"):
            url = f"{self._backend_url}/api/resourceflavor/{name}?output=yaml"
            return name in self._page.evaluate("url => fetch(url).then(got => got.ok ? got.text() : '')", url)

    def click_menu_item(self, name: str) -> None:
        self._click(self._page.get_by_role("banner").get_by_role("link", name=name, exact=True))

    def click_link(self, path_prefix: str, name: str) -> None:
        """Click the link with the text `name` whose URL path starts with `path_prefix`."""
        links = self._page.get_by_role("link", name=name, exact=True)
        self._click(links.and_(self._page.locator(f'a[href^="/{path_prefix}/"]')))

    def click_button(self, name: str, row_text: str | None = None) -> None:
        rows = self._page.get_by_role("row").filter(has=self._page.get_by_text(row_text or "", exact=True))
        self._click((rows if row_text else self._page).get_by_role("button", name=name, exact=True))

    def close_dialog(self) -> None:
        self._click(self._page.get_by_role("dialog").get_by_role("heading").get_by_role("button"))

    def wait_for_content(self, predicate: Callable[[dict[str, Any]], bool]) -> dict[str, Any]:
        """Return the page content once `predicate` is true, or on timeout. Check again on each page change."""
        deadline, content = time.monotonic() + self._timeout_seconds, None
        with _translate_browser_errors("The browser has failed"):
            while True:
                remaining_seconds = deadline - time.monotonic()
                content = dict(
                    self._page.evaluate(
                        READ_PAGE_SCRIPT.read_text(), [content and content["html"], max(remaining_seconds, 0) * 1000]
                    )
                )
                if predicate(content) or time.monotonic() >= deadline:
                    return content

    def take_screenshot(self) -> bytes:
        return self._page.screenshot(full_page=True, animations="disabled")

    def close(self) -> None:
        with suppress(InfrastructureError), _translate_browser_errors("The browser has exited"):
            self._exit_stack.close()

    def _click(self, locator: Any) -> None:
        from playwright.sync_api import TimeoutError as Timeout

        with _translate_browser_errors("The browser has failed"):
            try:
                locator.first.click()
            except Timeout:
                raise ElementNotFoundError from None


@contextmanager
def _translate_browser_errors(message_prefix: str) -> Iterator[None]:
    from playwright.sync_api import Error

    try:
        yield
    except Error as error:
        raise InfrastructureError(f"{message_prefix}: {error.message.splitlines()[0]}") from None
