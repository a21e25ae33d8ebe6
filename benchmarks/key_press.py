"""How soon Enter shows the next image on the labelling page, in a large folder, while the model trains.

    python benchmarks/key_press.py SETS/codes/train
    python benchmarks/key_press.py SETS/cars/train --whole

The set's images are linked many times over, and nine in ten are labelled. Chromium presses Enter as soon as
the page allows it, and the time runs until the frame with the next image has been drawn.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, expect, sync_playwright
from sets import rows_of, whole_rows_of

_WATCH = """{
    window.times = { shown: [], saved: [] };
    let pressed;
    addEventListener("keydown", (event) => (pressed = event.timeStamp), true);
    const whenChanged = (id, note) => new MutationObserver(() => document.getElementById(id).textContent && note())
        .observe(document.getElementById(id), { childList: true });
    const afterFrame = (note) => requestAnimationFrame(() => setTimeout(note));
    whenChanged("file", () => afterFrame(() => times.shown.push(performance.now() - pressed)));
    whenChanged("message", () => times.saved.push(performance.now() - pressed));
}"""


def fill(folder: Path, source: Path, images: int, whole: bool) -> None:
    labels = [(source / row["file"], row["regions"]) for row in whole_rows_of(source)] if whole else rows_of(source)
    files, rows = [folder / f"{number:06}{labels[number % len(labels)][0].suffix}" for number in range(images)], []
    for number, file in enumerate(files):
        original, label = labels[number % len(labels)]
        if number < len(labels):
            shutil.copyfile(original, file)
        else:
            file.hardlink_to(files[number % len(labels)])
        if number % 10:
            rows.append(json.dumps({"file": file.name, "regions": label}) if whole else f"{file.name}\t{label}")
    (folder / ("labels.jsonl" if whole else "labels.tsv")).write_text("\n".join(rows) + "\n", encoding="utf-8")


def decide(page: Page, whole: bool) -> None:
    """Whatever is suggested. Where the page asks first, the time runs from the answer."""
    has_text = page.evaluate("[...document.querySelectorAll('textarea')].some((field) => field.value.trim())")
    page.keyboard.press("Shift+Enter" if not has_text else "Control+Enter" if whole else "Enter")
    if page.locator("#asking").is_visible():
        page.locator("#confirm").press("Enter")


def timed_presses(url: str, presses: int, whole: bool) -> dict[str, list[float]]:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(url)
        for number in range(presses + 1):
            page.wait_for_function("() => label.ariaDisabled === 'false'", timeout=120_000)
            if number == 0:
                page.evaluate(_WATCH)
            if number < presses:
                decide(page, whole)
        expect(page.locator("#saving")).to_be_empty()
        return dict(page.evaluate("times"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", metavar="FOLDER", type=Path)
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--images", type=int, default=50_000)
    parser.add_argument("--presses", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        fill(Path(scratch), options.source, options.images, options.whole)
        command = [sys.executable, "-m", "glyphsmith", "label", scratch, *(["--whole"] if options.whole else [])]
        with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as server:
            assert server.stdout
            try:
                times = timed_presses(server.stdout.readline().strip(), options.presses, options.whole)
            finally:
                server.terminate()
    for name, own in times.items():
        median, most = np.percentile(own, (50, 95))
        print(
            f"Until {name}: median {median:.0f} ms, 95% within {most:.0f} ms, at most {max(own):.0f} ms, of {len(own)}."
        )


if __name__ == "__main__":
    main()
