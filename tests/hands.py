"""Using a page's controls with the mouse or the keyboard, and catching what it saves."""

import pytest


def mouse(control):
    control.click()


def keyboard(control):
    """It has to be within the Tab key's reach."""
    control.wait_for()
    for _ in range(2 * control.page.locator("button, input, a, [tabindex]").count() + 2):
        if control.evaluate("control => control === document.activeElement"):
            return control.page.keyboard.press("Space")
        follows = control.evaluate("control => control.compareDocumentPosition(document.activeElement) & 2")
        control.page.keyboard.press("Tab" if follows else "Shift+Tab")
    raise AssertionError(f"The Tab key does not reach {control}.")


# `make test` takes the first of each.
USES = [mouse, pytest.param(keyboard, marks=pytest.mark.full_size)]
KEYBOARD_FIRST = [keyboard, pytest.param(mouse, marks=pytest.mark.full_size)]


def saved(control, use):
    """The text of the file that it downloads."""
    page = control.page
    if page.context.browser.browser_type.name == "chromium":
        with page.expect_download() as download:
            use(control)
        return download.value.path().read_text(encoding="utf-8-sig")
    # Firefox's driver does not report this kind of download.
    page.evaluate("window.saved = null; URL.createObjectURL = (blob) => ((window.saved = blob), '#'); null")
    use(control)
    return page.wait_for_function("() => window.saved").evaluate("blob => blob.text()")
