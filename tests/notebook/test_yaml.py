"""A change to a YAML file keeps what a person wrote, and any text reads back as it was given."""

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from lifeloop.formats.yaml_text import YamlDocument, read_yaml
from lifeloop.notebook.files.plan_md import _read_as_written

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


def test_a_file_that_is_not_changed_is_written_as_it_was():
    assert YamlDocument(GOALS, "file").text() == GOALS


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.text(max_size=8))
@example("".join(map(chr, range(0x100))) + "\u2028\u2029\ufeff\ufffd\ufffe\uffff😀")
def test_any_text_reads_back_here_and_in_another_library(text):
    document = YamlDocument(GOALS, "file")
    document.data["goals"][0]["title"] = document.quoted(text)
    assert read_yaml(document.text(), "file")["goals"][0]["title"] == text
    assert yaml.safe_load(document.text())["goals"][0]["title"] == text


def test_a_number_that_does_not_change_keeps_its_spelling(local, folder):
    local.call("notebook.goal.create", title="First")
    (folder / "goals.yaml").write_text(GOALS)
    local.call("notebook.goal.update", goal_id="goal-0001", target=4.5)
    assert "target: 4.50\n" in (folder / "goals.yaml").read_text()


def test_our_proofs_keep_what_a_person_added_in_and_around_them():
    proof = '    - toolUseId: "c"\n      resultDigest: "\u2028 - a"\n      lifeloop: "bound"\n'
    text = f'proofs:\n  "1":\n{proof}    # Twice\n{proof}      # Why\n      by: Ann\n{proof}'
    document = YamlDocument(text, "file")
    assert document.text() == text
    del document.data["proofs"]["1"][2]
    assert document.text() == text.removesuffix(proof)


@pytest.mark.parametrize("title", ['Größe: "a" \\ b # c → 😀', "a\x1bb\x7f"])
def test_a_plan_as_we_write_it_reads_the_same_without_the_library(title):
    proofs = {"1": [{"toolUseId": "a", "lifeloop": title}] * 2, "12": [{"toolUseId": "b"}]}
    front = {"id": "plan-0001", "title": title, "proofs": proofs, "lifeloop": "x"}
    document = YamlDocument("id: 1", "file")
    document.data.update(document.quoted(front) | {"proofs": {}})
    for number, listed in proofs.items():
        document.data["proofs"][document.quoted(number)] = list(map(document.quoted, listed))
    assert read_yaml(document.text(), "file") == front
    assert _read_as_written(document.text()) == (front if title.isprintable() else None)
    assert _read_as_written(document.text() + 'id: "again"\n') is None
