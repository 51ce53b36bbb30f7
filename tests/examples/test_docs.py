"""Runs each page's `console` and `python` blocks in order. `...` in output stands for anything."""

import doctest
import re
import subprocess
import sys

import pytest

from support.needs import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(console|python)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_run_as_shown(page, project):
    variables = project.parent / "variables"
    variables.touch()
    for language, block in BLOCK.findall(page.read_text()):
        if language == "python":
            subprocess.run([sys.executable, "-c", block], check=True, timeout=60)
            continue
        for command, expected in COMMAND.findall(block):
            script = f"set -a; . {variables}\n{command}\nexport -p > {variables}"
            streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            shown = subprocess.run(["bash", "-c", script], text=True, timeout=60, **streams).stdout
            assert doctest.OutputChecker().check_output(expected, shown, LOOSELY), (command, shown)


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    linked = {
        (page.name, (page.parent / target).resolve())
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    }
    assert [link for link in linked if not link[1].exists()] == []
    assert [page for page in PAGES[1:] if ("README.md", page) not in linked] == []
