"""Fixtures that drive the system's Chromium. Import both `browser` and `page` to use `page`."""

import shutil
from urllib.parse import urlsplit

import pytest


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium, in which no host name resolves."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
        chromium = driver.chromium.launch(executable_path=program, args=[no_names])
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A page that reaches only files and loopback.

    `page.problems` lists script errors, dialogs and refused requests, for a test to assert on.
    """
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.problems = []

    def local_only(route):
        if urlsplit(route.request.url).hostname in (None, "127.0.0.1", "localhost"):
            route.continue_()
        else:
            page.problems.append(f"request for {route.request.url}")
            route.abort()

    page.route("**/*", local_only)
    page.on("pageerror", lambda error: page.problems.append(f"script error: {error}"))
    page.on("dialog", lambda box: (page.problems.append(f"dialog: {box.message}"), box.dismiss()))
    yield page
    page.close()


def cut_off(page):
    """The visible text that runs past the window, or past the box that should hold it."""
    return page.evaluate(
        """() => [...document.querySelectorAll("body *:not(svg *, #stage, #stage *, select)")]
        .filter((one) => one.checkVisibility() && one.textContent.trim())
        .filter((one) => one.getBoundingClientRect().right > innerWidth + 1
            || (one.clientWidth && one.scrollWidth > one.clientWidth + 1
                && !one.matches(".axis, :has(.axis)")))
        .map((one) => `${one.tagName}.${one.className}: ${one.textContent.trim().slice(0, 40)}`)"""
    )
