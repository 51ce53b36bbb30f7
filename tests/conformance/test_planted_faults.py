"""`--specified` passes a small store that is right, and fails it with any one fault planted."""

import re
import sys
from pathlib import Path

import pytest

from lifeloop_conformance.main import main

STORE = Path(__file__).with_name("small_store.py")
# Only the case that should catch a fault is run, since all of them take seconds.
CAUGHT_BY = {
    "changes_line_ends": "text is not tidied",
    "counts_milliseconds": "time is in seconds",
    "cuts_names": "a long name",
    "drop_ignores_the_owner": "the client filter",
    "drop_takes_a_prefix": "a drop takes only",
    "drop_thread_takes_a_prefix": "a drop takes only",
    "drop_thread_takes_all": "a drop takes only",
    "drop_trusts_its_key": "every name is checked",
    "errors_exit_0": "codes/not_found",
    "expires_early": "an entry lives for its ttl",
    "expires_late": "an entry lives for its ttl",
    "folds_case": "names are kept",
    "get_ignores_the_owner": "the client filter",
    "get_trusts_its_key": "every name is checked",
    "guarded_drop_needs_an_entry": "a drop takes only",
    "keeps_the_old_ttl": "flags/--ttl-s",
    "limit_is_one_short": "codes/blob_too_large",
    "list_hides_damage": "subcommands/list",
    "list_removes_the_expired": "an entry lives for its ttl",
    "list_stops_early": "list gives every key",
    "little_endian": "fields/schema_version",
    "never_expires": "an entry lives for its ttl",
    "one_temporary_name": "puts at one moment",
    "refuses_inner_dots": "names are kept",
    "strips_newlines": "text is not tidied",
    "takes_a_last_newline": "every name is checked",
    "takes_colons": "every name is checked",
    "takes_empty_names": "every name is checked",
    "unlinks_first": "a put renames",
    "writes_in_place": "a put renames",
}


@pytest.fixture
def judge(monkeypatch, capsys):
    def judge(fault, *flags):
        store = [sys.executable, "-I", "-S", str(STORE), fault]
        monkeypatch.setattr(sys, "argv", ["conformance", "--specified", *flags, "--", *store])
        return main(), capsys.readouterr().out

    return judge


def test_the_store_passes_without_a_fault(judge):
    status, report = judge("none")
    assert status == 0, report


@pytest.mark.parametrize("fault", CAUGHT_BY)
def test_a_fault_is_caught(judge, fault):
    status, report = judge(fault, "--match", CAUGHT_BY[fault])
    assert status == 1
    assert report.endswith("\n0 passed, 1 failed\n")
    assert "Traceback" not in report  # The store showed its fault, and did not merely crash.


def test_every_fault_of_the_store_is_tried():
    assert set(re.findall(r'FAULT [=!]= "(\w+)"', STORE.read_text())) == set(CAUGHT_BY)
