"""The examples of each release's README and tutorial still run as they were shown.

They are copies, but for `...` where the brief's prose has changed or a result has gained a field.
"""

from pathlib import Path

import pytest

from examples.test_docs import run_examples

PAGES = sorted(Path(__file__).with_name("examples").glob("*.md"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_they_run_as_shown(page, tmp_path):
    run_examples(page.read_text(), tmp_path / "variables")
