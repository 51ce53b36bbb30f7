"""The manual: its examples run, its links lead somewhere, and its guides cover every command.

A page's `console` and `python` blocks run in order. `...` in output stands for anything.
A command must exit 0, unless the page shows that it fails: by an error's envelope, by a report that
begins `{"ok":false`, or by `$ echo $?` and the status after it.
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

from lifeloop_protocol.errors import ERRORS, BadRequest, Refusal
from released.surface import command_names
from support.needs import REPOSITORY

README = REPOSITORY / "README.md"
PAGES = [README, *sorted(REPOSITORY.glob("docs/**/*.md"))]
GUIDES = sorted(REPOSITORY.glob("docs/guides/*.md"))
BLOCK = re.compile(r"^```(console|python)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(
    r"^\$ ((?:.*\\\n)*.*)\n"  # The command, which a backslash continues.
    r"((?:(?!\$ ).*\n)*)"  # Its output.
    r"(?:\$ echo \$\?\n(\d+)\n)?",  # Its status, if the page asks for it.
    re.MULTILINE,
)
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def status_shown_by(output):
    """The exit status that the manual gives for a command with this output."""
    if envelope := re.match(r'{"error":"(\w+)"', output):
        error = ERRORS[envelope[1]]
        return 1 if issubclass(error, Refusal) else 2 if issubclass(error, BadRequest) else 3
    return 1 if output.startswith('{"ok":false') else 0


def examples_in(block):
    """Each command of a console block, with the output and the exit status that it shows."""
    for command, output, echoed_status in COMMAND.findall(block):
        yield command, output, int(echoed_status or status_shown_by(output))


def run_examples(text, variables):
    """Run a page's blocks. The file `variables` carries the shell's variables between commands."""
    variables.touch()
    for language, block in BLOCK.findall(text):
        if language == "python":
            subprocess.run([sys.executable, "-c", block], check=True, timeout=60)
            continue
        for command, output, status in examples_in(block):
            script = f"set -a -o pipefail; . {variables}; trap 'export -p > {variables}' EXIT\n"
            streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            done = subprocess.run(
                ["bash", "-c", script + command], text=True, timeout=60, **streams
            )
            is_as_shown = doctest.OutputChecker().check_output(output, done.stdout, LOOSELY)
            assert is_as_shown, f"{command} prints {done.stdout}"
            assert done.returncode == status, f"{command} exits {done.returncode}, not {status}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_run_as_shown(page, tmp_path):
    run_examples(page.read_text(), tmp_path / "variables")


def printing(line, status):
    """An example whose command prints the line that it shows, and then exits."""
    return f"$ echo '{line}'; exit {status}\n{line}"


@pytest.mark.parametrize(
    ("example", "complaint"),
    [
        ("$ echo one\ntwo", "prints one"),
        ("$ false", "exits 1, not 0"),
        ("$ false | cat", "exits 1, not 0"),
        ("$ true\n$ echo $?\n1", "exits 0, not 1"),
        (printing('{"ok":false}', 0), "exits 0, not 1"),
        (printing('{"error":"not_found"}', 0), "exits 0, not 1"),
        (printing('{"error":"invalid_params"}', 1), "exits 1, not 2"),
        (printing('{"error":"storage_failure"}', 1), "exits 1, not 3"),
    ],
)
def test_an_example_that_is_untrue_is_caught(example, complaint, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        run_examples(f"```console\n{example}\n```", tmp_path / "variables")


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
    text = " ".join(word for guide in GUIDES for word in guide.read_text().split())
    missing = [name for name in command_names() if not re.search(rf"{name}(?![\w-])", text)]
    assert missing == []
