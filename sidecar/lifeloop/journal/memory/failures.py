"""The checks that a session left failing, for a brief."""

from functools import cache, partial

from lifeloop.core.brief_contract import BriefDraft
from lifeloop.formats.markdown import code_span
from lifeloop.journal import store
from lifeloop.journal.memory.conversation import Conversation
from lifeloop.project.locate import is_within
from lifeloop.shell.call import Call, Check, latest_first, standing_failure
from lifeloop.shell.checks import covers, runs_any_suite, verdict_of
from lifeloop.storage.sql.transaction import Tx

_MAX_FAILURES = 5
_MAX_CHECKS_READ = 200
_MAX_OUTPUT_CHARS = 600


def add_failures(draft: BriefDraft, tx: Tx, sessions: dict[Conversation, str], branch: str) -> None:
    """Add each failed check, the newest first, unless it has been run again since.

    `sessions` gives what ends the labels of each. A pass counts only on the branch of the failure,
    or on `branch`, the present one.
    """
    results = [
        (each, entry.call(), entry.branch)
        for each in sessions
        for entry in each.checks(_MAX_CHECKS_READ)
    ]
    passes_in = cache(partial(_passes_in, tx))

    @cache
    def known_in(checkout: str, failed_on: str) -> list[Call]:
        own = ((call, on) for _, call, on in results if call.checkout == checkout)
        found, branches = [*own, *passes_in(checkout)], ("", failed_on, branch)
        return latest_first(call for call, on in found if not failed_on or on in branches)

    seen: set[tuple[str, str, Check]] = set()
    shown, has_told_of_suite = 0, False
    for session, call, failed_on in results:
        checks = call.verdict.checks if call.verdict else ()
        unseen = [check for check in checks if (call.checkout, failed_on, check) not in seen]
        seen.update((call.checkout, failed_on, check) for check in checks)
        if not (call.verdict and unseen) or call.verdict.passed:
            continue
        known = known_in(call.checkout, failed_on)
        failing = (one for one in unseen if standing_failure(known, partial(_passed, one)) is call)
        suites = [_suite_passed_since(known, call, check) for check in failing]
        if not suites:
            continue
        label = f"{code_span(call.command)} failed{sessions[session]}"
        if all(suites) and suites[0]:
            # The suite very likely holds these tests, but nothing shows it. So one line says so.
            if not has_told_of_suite:
                since = f"but {code_span(suites[0].command)} has passed since"
                draft.add("failure", f"{label}, {since}", rank=_MAX_FAILURES)
            has_told_of_suite = True
        elif shown == _MAX_FAILURES:
            draft.unread["failure"] += 1
        else:
            last_lines = "\n".join(call.output.strip().splitlines()[-5:])[-_MAX_OUTPUT_CHARS:]
            text = "\n".join(call.verdict.failing_lines) or last_lines
            draft.add("failure", label, text, rank=shown or -1)
            shown += 1


def _passed(check: Check, call: Call) -> bool | None:
    if call.verdict and any(covers(each, check) for each in call.verdict.checks):
        return call.verdict.passed
    return None


def _suite_passed_since(known: list[Call], failure: Call, check: Check) -> Call | None:
    """A later pass of a task such as `make test`, in the folder of the check or above it."""
    for call in known:
        if call is failure:
            break
        for wide in call.verdict.checks if call.verdict else ():
            is_alike = wide.is_test == check.is_test and is_within(check.folder, wide.folder)
            if is_alike and runs_any_suite(wide):
                return call if call.verdict and call.verdict.passed else None
    return None


def _passes_in(tx: Tx, checkout: str) -> list[tuple[Call, str]]:
    """What any session or run has lately passed in a checkout, and on which branch."""
    latest = f"checkout = ? ORDER BY {store.NEWEST_FIRST} LIMIT {_MAX_CHECKS_READ}"
    calls = [
        (entry.call(), entry.branch)
        for kind in (store.IS_CHECK, "kind = 'run'")
        for entry in store.select(tx, f"{kind} AND {latest}", checkout)
    ]
    for call, _ in calls:
        if call.exit_status == 0 and not call.went_wrong:
            call.verdict = verdict_of(call, call.command, call.cwd or checkout)
            call.ended_at_epoch_s = None  # It says nothing of what failed while it ran.
    return [(call, on) for call, on in calls if call.verdict and call.verdict.passed]
