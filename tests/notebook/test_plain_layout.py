"""The plain layout is read and written without a library, exactly as the libraries would."""

import subprocess
import sys
from unittest import mock

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from lifeloop.formats import yaml_layout, yaml_text
from lifeloop.formats.yaml_layout import read_plain
from lifeloop.formats.yaml_text import YamlDocument, read_yaml

GOALS = """\
# Ours

version: 1
goals:  # In order
  # The first
  - id: goal-0001
    title: 'It''s "done"'
    status: open        # For now
    target: 4.50
    unit:

  - id: "goal-0002"
    title: Größe a:b c#d
    owner:
      name: "A\\tB \\e \\x7F"
    proofs:
      # Checked twice
      - toolUseId: c
        verifiedAt: 2026-03-02T09:00:27.000Z
# The end
"""
PIECES = [
    *" \n\t:#-\"'\\[]{},&*!|>%@`?~a1é\xa0\x85\u2028\ufeff😀",
    *["  ", ": ", " #", "- ", "\n  ", "\n    ", "\n  - ", "k:", "id: ", "null", "---", "..."],
    *["\\n", "\\x4", "\\u00e9", "\\ud83d", "\\ude00", "\\N", "\\_"],
]
CHANGES = st.lists(
    st.tuples(st.integers(0, len(GOALS)), st.integers(0, 6), st.sampled_from(["", *PIECES])),
    max_size=3,
)
seeded = settings(derandomize=True, deadline=None, database=None)


def read_by_library(text):
    with mock.patch.object(yaml_text, "read_plain", return_value=None):
        return read_yaml(text, "file")


def open_by_library(text):
    with mock.patch.object(yaml_text, "load_plain", return_value=None):
        return YamlDocument(text, "file")


def test_comments_quotes_and_unknown_keys_are_within_the_plain_layout():
    assert read_plain(GOALS) == read_by_library(GOALS)


@settings(seeded, max_examples=1000)
@given(CHANGES)
def test_a_mistyped_file_is_read_as_the_library_reads_it_or_left_to_it(changes):
    text = GOALS
    for at, removed, inserted in changes:
        text = text[:at] + inserted + text[at + removed :]
    if (plain := read_plain(text)) is not None:
        assert plain == read_by_library(text)
        assert YamlDocument(text, "file").text() == text.removesuffix("\n") + "\n"


@pytest.mark.parametrize(
    "text",
    [
        "a: 1\na: 2\n",
        "a: 1\n  b: 2\n",
        "a: null\n  b: 2\n",
        "a: one\n  two\n",
        "a:\n  b: 1\n  - c: 2\n",
        "a:\n  - b: 1\n  c: 2\n",
        "a:\n- b: 1\n",
        "a: b: c\n",
        'a: "b"#c\n',
        "null: 1\n",
        "- a: 1\n",
        "".join(f"{'  ' * depth}a:\n" for depth in range(40)),
    ],
)
def test_any_other_yaml_is_left_to_the_library(text):
    assert read_plain(text) is None


@settings(seeded, max_examples=100)
@given(st.text(max_size=8) | st.integers() | st.floats(allow_nan=False, allow_infinity=False))
@example("".join(map(chr, range(0x100))) + "\u2028\u2029\ufeff\ufffd\ufffe\uffff😀")
def test_a_change_is_written_byte_for_byte_as_the_library_writes_it(value):
    def changed(document):
        first, second = document.data["goals"]
        first["status"] = first["unit"] = first["new"] = document.quoted(value)
        del second["proofs"]
        document.data["goals"].append({"id": document.quoted(value)})
        document.data["proofs"] = {document.quoted("1"): [document.quoted({"a": value})]}
        return document.text()

    text = GOALS.replace("# The end\n", "").replace("    unit:\n\n", "    unit:\n")
    written = changed(YamlDocument(text, "file"))
    assert written == changed(open_by_library(text))
    assert read_plain(written) == read_by_library(written)


def test_a_number_that_does_not_change_keeps_its_spelling(local, folder):
    local.call("notebook.goal.create", title="First")
    (folder / "goals.yaml").write_text(GOALS)
    local.call("notebook.goal.update", goal_id="goal-0001", target=4.5)
    assert "target: 4.50\n" in (folder / "goals.yaml").read_text()


@pytest.mark.parametrize(
    "command",
    [
        "resume",
        "notebook plan create --title Next",
        "notebook step add --plan-id plan-0001 --text More",
        "notebook step update --plan-id plan-0001 --step 2 --text Reworded",
        "notebook goal create --title Next",
        "notebook goal update --goal-id goal-0001 --current 2.5",
    ],
)
def test_a_notebook_in_the_plain_layout_loads_no_yaml_library(plan, folder, command):
    (folder / "goals.yaml").write_text(GOALS)
    arguments = [sys.executable, "-X", "importtime", "-m", "lifeloop", *command.split()]
    imports = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    packages = {line.split("|")[-1].strip().split(".")[0] for line in imports.splitlines()}
    assert packages & {"msgspec", "yaml", "ruamel"} == {"msgspec"}


@pytest.mark.parametrize("goals", [2, 20])
def test_a_change_parses_its_file_three_times_at_any_size(local, goals):
    """To read it, to change it, and to read back what was written."""
    for _ in range(goals):
        local.call("notebook.goal.create", title="Goal")
    with mock.patch.object(yaml_layout, "_members", wraps=yaml_layout._members) as parse:
        local.call("notebook.goal.update", goal_id="goal-0002", status="claimed")
    assert parse.call_count == 3
