import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from shell_support import braze_command

os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def dump(tmp_path):
    """Runs a command on a model, and gives the folder of its dumps."""

    def run(model, command="explain", **options):
        (tmp_path / "model").write_bytes(model.encode() if isinstance(model, str) else model)
        verb, *flags = command.split()
        words = (verb, "model", *flags, "--dump-dir", "dumps")
        braze_command(*words, cwd=tmp_path, errors="replace", **options)
        return tmp_path / "dumps"

    return run


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens a copy of the page in a folder of its own. It may neither complain nor load a file."""
    context = browser.new_context(viewport={"width": 1400, "height": 900}, offline=True)
    context.set_default_timeout(20_000)
    alone = tmp_path / "alone.html"
    problems = []

    def note_request(request):
        if request.url != alone.as_uri():
            problems.append(request.url)

    def open_copy(dumps):
        shutil.copy(dumps / "index.html", alone)
        page = context.new_page()
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("request", note_request)
        page.goto(alone.as_uri())
        page.wait_for_selector(".card")
        return page

    yield open_copy
    context.close()
    assert problems == []
