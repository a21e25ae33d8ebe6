"""Chromium and Firefox, at the widths of a desktop and of a phone."""

import shutil
from contextlib import contextmanager
from dataclasses import dataclass

from playwright.sync_api import Browser, BrowserType, expect, sync_playwright

expect.set_options(timeout=60_000)

# `make test` runs each test on the first, and those marked `also_narrow` on the second too.
SCREENS = ["chromium-1280", "firefox-390", "chromium-390", "firefox-1280"]


@dataclass
class Screen:
    browser: Browser
    name: str
    width: int
    chromium: BrowserType

    @contextmanager
    def chromium_with(self, *flags):
        with launch_chromium(self.chromium, *flags) as browser:
            yield Screen(browser, "chromium", self.width, self.chromium)

    @contextmanager
    def new_page(self):
        """No script of it, or of a tab that is opened beside it, may fail."""
        context, errors = self.browser.new_context(viewport={"width": self.width, "height": 800}), []
        context.set_default_timeout(60_000)
        context.on("weberror", lambda failure: errors.append(failure.error.message))
        try:
            yield context.new_page()
        finally:
            context.close()
        # Firefox also reports that a report's policy keeps it from looking for an icon.
        assert not [error for error in errors if "favicon" not in error], errors


def launch_chromium(chromium, *flags):
    return chromium.launch(executable_path=shutil.which("chromium") or shutil.which("google-chrome"), args=flags)


@contextmanager
def launched(screen):
    name, width = screen.split("-")
    with sync_playwright() as playwright:
        if name == "chromium":
            browser = launch_chromium(playwright.chromium)
        else:
            # A system's own Firefox is driven by WebDriver BiDi.
            path = shutil.which("firefox-esr") or shutil.which("firefox")
            browser = playwright.firefox.launch(executable_path=path, channel=path and "moz-firefox")
        yield Screen(browser, name, int(width), playwright.chromium)
        browser.close()
