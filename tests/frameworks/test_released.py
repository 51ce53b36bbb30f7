"""What a release's adapters stored opens whole, and they still take the same arguments."""

import asyncio
import shutil

import pytest

from released.record_adapters import answers, surface
from released.test_promises import load
from support.needs import REPOSITORY

RECORDED = sorted(REPOSITORY.glob("tests/released/*/adapters"))


@pytest.mark.parametrize("recorded", RECORDED, ids=lambda path: path.parent.name)
def test_conversations_open_whole_and_no_argument_is_removed(state, recorded):
    shutil.copytree(recorded / "state", state)
    promised = load(recorded / "state.json")
    assert asyncio.run(answers()) == promised["answers"]
    for name, arguments in promised["surface"].items():
        assert set(arguments) <= set(surface()[name]), name
