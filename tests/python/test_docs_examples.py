"""The manual's commands and programs run, and what it names and links to is there."""

import re

import pytest

from manual import PAGES, each_page, prose, run_page
from shell_support import ROOT, braze_command


@each_page(PAGES)
def test_the_blocks_run_and_print_what_is_shown(page, tmp_path):
    run_page(page, tmp_path)


@pytest.mark.parametrize(
    "block",
    [
        "sh\nbraze run missing.onnx\ntrue",
        "console\n$ echo one two\none",
        "console\n$ printf 'a\\nb\\nc\\n'\na\nc",
        "console\n$ printf 'a\\nb\\n'\nb\n...\na",
        "console\n$ echo error: only words\nerror: only words",
        "python\nprint(1)  # prints 2",
    ],
)
def test_a_wrong_block_is_noticed(block, tmp_path):
    (tmp_path / "page.md").write_text(f"```{block}\n```\n")
    with pytest.raises(AssertionError):
        run_page(tmp_path / "page.md", tmp_path)


def links(page):
    """The file and the heading of each link into the project."""
    text = re.sub(r"`[^`]*`", "code", prose(page))
    for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", text):
        path, _, heading = link.partition("#")
        yield (page.parent / path).resolve() if path else page, heading


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page(PAGES)
def test_links_resolve(page):
    broken = [
        f"{file}#{heading}"
        for file, heading in links(page)
        if not file.exists() or (heading and heading not in anchors(file))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(ROOT.glob("docs/*.md")) <= {file for file, _ in links(ROOT / "README.md")}


@each_page(PAGES)
def test_the_targets_and_paths_that_are_named_exist(page):
    text = page.read_text()
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"(?:`|^)make ([a-z][\w-]*)(?=[`\n]| +[A-Z#])", text, re.M)) <= {*targets}
    folders = {path.name for path in ROOT.iterdir() if not path.name.startswith((".", "build"))}
    paths = re.findall(r"`((\w+)/[\w./*-]*)`", text)
    named = [path for path, top in paths if top in folders - {"dist"}]
    assert [path for path in named if not any(ROOT.glob(path))] == []


def test_every_command_and_flag_is_listed():
    text = (ROOT / "docs/command-line.md").read_text()
    overview = braze_command("--help").stdout
    commands = re.findall(r"^  (\w+)  ", overview, re.MULTILINE)
    assert set(commands) == set(re.findall(r"^\| `braze (\w+)", text, re.MULTILINE))
    helps = overview + "".join(braze_command(command, "--help").stdout for command in commands)
    flag = r"--[a-z][\w-]*"
    assert set(re.findall(flag, helps)) == set(re.findall(flag, text))
