"""Finds the call that each reference cites: in the journal, or in a session's log.

What a hook or `lifeloop run` noted is the truth about a call. A log adds those that neither saw.
"""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from lifeloop.hosts.log_contract import Log
from lifeloop.journal.recording import MAX_COMMAND_CHARS, is_made_up, kept
from lifeloop.journal.sessions import read_session
from lifeloop.proof import commands
from lifeloop.proof.checkouts import Checkouts, Unchecked
from lifeloop.proof.failures import failed_since
from lifeloop.proof.logs import Logs, last_calls
from lifeloop.proof.search import ABANDONED_AFTER_S, Found, Query, search_settled
from lifeloop.shell.call import Call, latest_first
from lifeloop.shell.lines import recorded_commands, runs_under_lifeloop
from lifeloop_protocol.errors import NotFound, Refusal, UnusableFile
from lifeloop_protocol.evidence import Reference

# A log may date the end of a call this much later than its hook did.
_LOGGED_LATE_S = 2
_MAX_LAST_CALLS = 50


class Citation(Struct, kw_only=True):
    """What was found for one reference."""

    call: Call | None = None
    # Whether only `lifeloop run` could have recorded it, since it names no session.
    is_among_runs: bool = False
    # Why there is nothing to search, if there is not.
    no_log: Refusal | None = None
    # The checkout in which the work is being done.
    checkout: str
    # For each required command, the latest calls of it that are known.
    latest: dict[str, list[Call]] = {}
    # Whether a line that could not be read may have come after the call.
    may_be_outdated: bool = False


class Finder:
    """For a step, any session's later failure is looked for. A todo's keeper does that itself."""

    def __init__(
        self, checkouts: Checkouts, logs: Logs, required: Sequence[str], *, is_for_a_todo: bool
    ) -> None:
        self._is_for_a_todo = is_for_a_todo
        self._checkouts = checkouts
        self._project = project = checkouts.project
        self._logs = logs
        self._required = {
            each: Query(commands.hint_of(each), partial(commands.runs, project, wanted=each))
            for each in required
        }

    def find(self, references: Sequence[Reference]) -> dict[Reference, Citation]:
        citations: dict[Reference, Citation] = {}
        for log in dict.fromkeys((each.session_id, each.transcript) for each in references):
            cited = [each for each in references if (each.session_id, each.transcript) == log]
            if self._logs.means_runs(*log):
                citations |= {reference: self._among_runs(reference) for reference in cited}
            else:
                citations |= self._in_session(*log, cited)
        return citations

    def _among_runs(self, reference: Reference) -> Citation:
        """For a reference that names no session. A pass that any hook saw counts as a run does."""
        checkout = self._project.checkout
        passes = (call for call in self._seen_in(checkout) if call.outcome == "succeeded")
        calls = latest_first([*self._checkouts.runs, *passes])
        if reference.match:
            call = self._best_run(calls, self._query_for_match(reference.match))
            if query := self._required.get(self._meant_by(reference.match)):
                call = _rather(call, _latest_in(calls, checkout, query))
        else:
            call = _with_id(calls, reference.tool_use_id)
        latest = self._latest(checkout, {})
        is_among_runs = not (call and call.was_seen)
        return Citation(call=call, is_among_runs=is_among_runs, checkout=checkout, latest=latest)

    def _in_session(
        self, session_id: str | None, transcript: str | None, cited: list[Reference]
    ) -> dict[Reference, Citation]:
        """What a session's hooks saw will do without its log, unless a transcript was named."""
        root = no_log = None
        try:
            root = self._logs.open(session_id, transcript)
            self._logs.remember(root)
        except (NotFound, UnusableFile) as refusal:
            no_log = refusal
        session_id = root.session_id if root else session_id or self._logs.default_session_id
        checkout = self._checkout_of_session(session_id, root)
        seen = [call for call in self._seen_in(checkout) if call.session_id == session_id]
        if no_log and (transcript or not seen):
            return dict.fromkeys(cited, Citation(no_log=no_log, checkout=self._project.checkout))
        return self._in_log(root, seen, checkout, cited)

    def _in_log(
        self, root: Log | None, seen: list[Call], checkout: str, cited: list[Reference]
    ) -> dict[Reference, Citation]:
        queries = {each: self._query_for_match(each.match) for each in cited if each.match}
        required = {each: self._kept_to(checkout, query) for each, query in self._required.items()}
        ids = {each.tool_use_id for each in cited if each.tool_use_id}
        asked = [*queries.values(), *required.values()]
        found = search_settled(self._logs, root, ids, asked) if root else Found()
        last = {
            query: self._truest(found.latest.get(query), next(filter(query.takes, seen), None))
            for query in asked
        }
        attempts = {command: last[query] for command, query in required.items()}
        latest = self._latest(checkout, attempts)
        citations = {each: Citation(checkout=checkout, latest=latest) for each in cited}
        for each, citation in citations.items():
            if each.match:
                meant = [queries[each]]
                call = _rather(last[queries[each]], attempts.get(self._meant_by(each.match)))
            else:
                meant, call_id = list(self._required.values()), each.tool_use_id or ""
                call = self._truest(found.by_id.get(call_id), _with_id(seen, call_id))
            if call:
                citation.call = self._as_recorded(call, meant)
                if meant and not citation.call.is_run:
                    citation.may_be_outdated = any(line.may_follow(call) for line in found.unread)
        return citations

    def _seen_in(self, checkout: str) -> list[Call]:
        """Not those that went through `lifeloop run`, whose own record knows more."""
        calls = () if self._logs.is_tenant else self._checkouts.commands_in(checkout)
        return [call for call in calls if call.was_seen and not runs_under_lifeloop(call)]

    def _truest(self, logged: Call | None, seen: Call | None) -> Call | None:
        """The later of a log's call and a hook's. If a hook saw the log's, its notes are added."""
        if logged is None:
            return seen
        checkout = commands.place_of_line(self._project, logged).checkout
        calls = self._seen_in(checkout or self._project.checkout)
        if noted := next((each for each in calls if _is_the_same(logged, each)), None):
            logged = _with_notes(logged, noted)
        return seen if seen and not _is_the_same(logged, seen) and seen.is_after(logged) else logged

    def _meant_by(self, match: str) -> str:
        """The required command that a `match` names, if it names just one."""
        starting = [command for command in self._required if command.startswith(match.strip())]
        return starting[0] if len(starting) == 1 else match.strip()

    def _kept_to(self, checkout: str, query: Query) -> Query:
        """A sub-agent in another worktree runs the same commands, on other files."""

        def accepts(call: Call) -> bool:
            place = query.accepts(call) and commands.place_of_line(self._project, call)
            return bool(place and place.checkout in (None, checkout))

        return Query(query.hint, accepts)

    def _query_for_match(self, match: str) -> Query:
        """`make test` starts `make test-all` too. If both are required, each means itself."""
        own = self._required.get(match.strip())
        others = [query for query in self._required.values() if own and query is not own]

        def accepts(call: Call) -> bool:
            if any(query.accepts(call) for query in others) and not (own and own.accepts(call)):
                return False
            return commands.matches(self._project, call, match)

        return Query(commands.hint_of(match), accepts)

    def _best_run(self, calls: list[Call], query: Query) -> Call | None:
        """The latest in this checkout or on the same files; failing that, in any checkout."""
        checkout, elsewhere = self._project.checkout, None
        for call in filter(query.takes, calls):
            if call.checkout == checkout:
                return call
            content = self._checkouts.content(checkout)
            if not isinstance(content, Unchecked) and call.content_after == content.digest:
                return call
            elsewhere = elsewhere or call
        return elsewhere

    def _as_recorded(self, call: Call, meant: Sequence[Query]) -> Call:
        """The run itself, for a call that went through `lifeloop run`: its record knows more.

        A line may hold several runs, and other commands too. Only a run that is `meant` stands
        for it. If nothing is meant in particular, the last does, unless the line failed.
        """
        for run in self._runs_within(call):
            if any(query.takes(run) for query in meant) or not (meant or call.went_wrong):
                return run
        return call

    def _runs_within(self, call: Call) -> list[Call]:
        """The runs that a call made, the latest first."""
        recorded = recorded_commands(call)
        if not recorded or self._logs.is_tenant:
            return []
        # Another agent may have run the same command meanwhile, in another worktree.
        checkout = commands.place_of_line(self._project, call).checkout
        ended_s = call.ended_at_epoch_s or self._checkouts.context.clock()
        return [
            run
            for run in self._checkouts.runs
            if run.command in recorded
            and checkout in (None, run.checkout)
            and (call.started_at_epoch_s or 0) <= (run.started_at_epoch_s or 0) <= ended_s
        ]

    def _checkout_of_session(self, session_id: str | None, log: Log | None) -> str:
        """The project's checkout, unless a session that began there has moved into another."""
        here, session = self._project.checkout, read_session(self._checkouts.context, session_id)
        if session.started_in != here:
            return here
        calls = last_calls(log, _MAX_LAST_CALLS, only_its_end=True) if log else []
        # A todo may be done in any checkout, and an agent may reach one by a `cd` in each line.
        attempts = (call for call in calls for each in self._required.values() if each.takes(call))
        if self._is_for_a_todo and (attempt := next(attempts, None)):
            return commands.place_of_line(self._project, attempt).checkout or here
        cwd = (calls and calls[0].cwd) or session.folders.get("")
        return commands.place_of(self._project, cwd, ()).checkout or here

    def _latest(self, checkout: str, attempts: dict[str, Call | None]) -> dict[str, list[Call]]:
        """For each required command: the session's last attempt, the last run, and any failure."""
        latest: dict[str, list[Call]] = {}
        for command, query in self._required.items():
            attempt = attempts.get(command)
            calls = latest[command] = [self._as_recorded(attempt, [query])] if attempt else []
            if self._logs.is_tenant:
                continue
            run = _latest_in(self._checkouts.runs, checkout, query)
            if run and (run.has_ended or self._logs.context.clock() - run.at_s < ABANDONED_AFTER_S):
                calls.append(run)
            if checkout == self._project.checkout and not self._is_for_a_todo:
                recorded = self._checkouts.commands_in(checkout)
                calls += filter(None, [failed_since(self._project, recorded, command, 0)])
        return latest


def _latest_in(calls: list[Call], checkout: str, query: Query) -> Call | None:
    return next((call for call in calls if call.checkout == checkout and query.takes(call)), None)


def _with_id(calls: list[Call], call_id: str | None) -> Call | None:
    return next((call for call in calls if call.call_id == call_id), None)


def _rather(matched: Call | None, attempt: Call | None) -> Call | None:
    """The required command itself, over a narrower one that also passed and merely starts alike."""
    is_worse = matched and matched.went_wrong and attempt and matched.is_after(attempt)
    is_elsewhere = matched and attempt and matched.checkout not in ("", attempt.checkout)
    if attempt is None or (is_worse and not is_elsewhere):
        return matched
    return attempt


def _is_the_same(logged: Call, seen: Call) -> bool:
    """Some hosts tell a hook no id. They run it before they log the call's end."""
    if seen.call_id == logged.call_id or not is_made_up(seen.call_id):
        return seen.call_id == logged.call_id
    is_meanwhile = (logged.started_at_epoch_s or logged.at_s) < seen.at_s <= logged.at_s
    return is_meanwhile and seen.command == kept(logged.command, MAX_COMMAND_CHARS)


def _with_notes(logged: Call, seen: Call) -> Call:
    """A log has the line that the model wrote, and a hook the one that ran, less its secrets."""
    was_rewritten = kept(logged.command, MAX_COMMAND_CHARS).strip() != seen.command.strip()
    # A hook that could not tell the outcome may have come before the end.
    had_ended = seen.outcome != "unknown" or logged.at_s <= seen.at_s + _LOGGED_LATE_S
    return replace(
        logged,
        command=seen.command if was_rewritten else logged.command,
        was_rewritten=was_rewritten,
        was_seen=True,
        outcome=seen.outcome if logged.outcome == "unknown" else logged.outcome,
        checkout=seen.checkout,
        content_after=seen.content_after if had_ended else None,
        totals=seen.totals,
        follows_s=seen.at_s if had_ended else 0,
        number=seen.number,
    )
