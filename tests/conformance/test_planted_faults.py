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
    "corrupt_passes_the_guard": "corrupt metadata",
    "counts_milliseconds": "time is in seconds",
    "cuts_names": "a long name",
    "drop_hides_failure": "not called absent",
    "drop_ignores_the_owner": "the client filter",
    "drop_leaves_the_expired": "an expired entry",
    "drop_takes_a_prefix": "a drop takes only",
    "drop_thread_hides_failure": "not called absent",
    "drop_thread_leaves_the_expired": "an expired entry",
    "drop_thread_takes_a_prefix": "a drop takes only",
    "drop_thread_takes_all": "a drop takes only",
    "drop_trusts_its_key": "every name is checked",
    "empty_guard_is_none": "matches only itself",
    "errors_exit_0": "codes/not_found",
    "expired_has_an_owner": "an expired entry",
    "expires_early": "an entry lives for its ttl",
    "expires_late": "an entry lives for its ttl",
    "folds_case": "names are kept",
    "get_ignores_the_owner": "the client filter",
    "get_trusts_its_key": "every name is checked",
    "guarded_drop_needs_an_entry": "a drop takes only",
    "keeps_the_old_owner": "keeps nothing",
    "keeps_the_old_time": "keeps nothing",
    "keeps_the_old_ttl": "flags/--ttl-s",
    "limit_is_one_short": "codes/blob_too_large",
    "list_hides_damage": "subcommands/list",
    "list_hides_tmp_keys": "names are kept",
    "list_removes_the_expired": "an entry lives for its ttl",
    "list_stops_early": "list gives every key",
    "little_endian": "fields/schema_version",
    "never_expires": "an entry lives for its ttl",
    "one_temporary_name": "puts at one moment",
    "owner_by_prefix": "matches only itself",
    "owner_in_any_case": "matches only itself",
    "refusal_shows_the_blob": "the client filter",
    "refuses_inner_dots": "names are kept",
    "strips_newlines": "text is not tidied",
    "takes_a_last_newline": "every name is checked",
    "takes_colons": "every name is checked",
    "takes_empty_names": "every name is checked",
    "temporary_file_elsewhere": "a put renames",
    "trusts_the_length": "corrupt metadata",
    "trusts_the_metadata": "corrupt metadata",
    "ttl_0_never_expires": "an expired entry",
    "ttl_wraps": "pass 32 bits",
    "unknown_is_anyones": "matches only itself",
    "unlinks_first": "a put renames",
    "unreadable_is_absent": "not called absent",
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


@pytest.mark.parametrize("case", ["subcommands/list", "the client filter"])
def test_only_what_is_specified_is_demanded(judge, case):
    status, report = judge("unusual", "--match", case)
    assert status == 0, report


@pytest.mark.parametrize(
    ("fault", "case", "expected", "status"),
    [
        ("errors_exit_0", "codes/not_found", 'exit not 0, and the error {"error": "not_found"}', 0),
        ("strips_newlines", "text is not", r'exit 0, stdout "\ufeff \n\tone\r\ntwo', 0),
        ("refusal_shows_the_blob", "the client filter", 'no "secret" in the output', 1),
    ],
)
def test_a_failure_shows_the_exit_and_both_streams(judge, fault, case, expected, status):
    lines = [line.strip() for line in judge(fault, "--match", case)[1].splitlines()]
    assert lines[3].startswith(f"expected: {expected}")
    assert lines[4] == f"exit:     {status}"
    assert lines[5].startswith("stdout:   ")
    assert lines[6].startswith('stderr:   {"')


@pytest.mark.parametrize("fault", CAUGHT_BY)
def test_a_fault_is_caught(judge, fault):
    status, report = judge(fault, "--match", CAUGHT_BY[fault])
    assert status == 1
    assert report.endswith("\n0 passed, 1 failed\n")
    assert "Traceback" not in report  # The store showed its fault, and did not merely crash.


def test_every_fault_of_the_store_is_tried():
    assert set(re.findall(r'FAULT [=!]= "(\w+)"', STORE.read_text())) == set(CAUGHT_BY)
