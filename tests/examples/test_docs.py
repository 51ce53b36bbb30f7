"""The manual: its examples run, its links lead somewhere, and its guides cover every command.

A page's `console` and `python` blocks run in order. `...` in output stands for anything.
"""

import doctest
import re
import subprocess
import sys
from collections import Counter
from functools import cache
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from lifeloop.cli.builtin import OWN_COMMANDS
from lifeloop.cli.methods import words_of
from lifeloop.routing import all_routes
from support.needs import REPOSITORY

README = REPOSITORY / "README.md"
PAGES = [README, *sorted(REPOSITORY.glob("docs/**/*.md"))]
GUIDES = sorted(REPOSITORY.glob("docs/guides/*.md"))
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


@cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def links_in(page):
    """Each link or picture that points into the repository, as its file and its anchor."""
    for block in tokens_of(page):
        for token in block.children or ():
            address = token.attrs.get("href") or token.attrs.get("src")
            if address and not (parts := urlsplit(address)).scheme:
                file = page.parent / unquote(parts.path) if parts.path else page
                yield file.resolve(), unquote(parts.fragment)


@cache
def anchors_in(page):
    """Its headings' anchors, as GitHub makes them: a repeated one gets -1, -2 and so on."""
    anchors, seen = set(), Counter()
    for opening, heading in pairwise(tokens_of(page)):
        if opening.type == "heading_open":
            words = "".join(token.content for token in heading.children)
            anchor = re.sub(r"[^\w\- ]", "", words.lower()).replace(" ", "-")
            anchors.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
            seen[anchor] += 1
    return anchors


def test_every_link_leads_to_a_file_and_to_its_heading():
    broken = [
        f"{page.relative_to(REPOSITORY)}: {file.name}#{anchor}"
        for page in PAGES
        for file, anchor in links_in(page)
        if not file.exists() or (anchor and anchor not in anchors_in(file))
    ]
    assert broken == []


def test_every_page_can_be_reached_from_the_readme():
    unreached, to_visit = set(PAGES) - {README}, [README]
    while to_visit:
        found = unreached & {file for file, _ in links_in(to_visit.pop())}
        unreached -= found
        to_visit += found
    assert unreached == set()


def test_every_command_appears_in_a_guide():
    commands = [*OWN_COMMANDS, *(" ".join(words_of(route)) for route in all_routes())]
    text = " ".join(word for guide in GUIDES for word in guide.read_text().split())
    missing = [name for name in commands if not re.search(rf"lifeloop {name}(?![\w-])", text)]
    assert missing == []
