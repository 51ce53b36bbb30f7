"""Finds the call that each reference cites, in a session's log or among the project's runs."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from msgspec import Struct

from lifeloop.journal.reading import commands_in
from lifeloop.journal.sessions import read_session
from lifeloop.project.locate import Project
from lifeloop.proof import commands
from lifeloop.proof.checkouts import Checkouts, Unchecked
from lifeloop.proof.failures import failed_since
from lifeloop.proof.logs import Logs
from lifeloop.proof.search import ABANDONED_AFTER_S, Found, Query, search_settled
from lifeloop.shell.call import Call
from lifeloop.shell.lines import recorded_commands
from lifeloop_protocol.errors import NotFound, Refusal, UnusableFile
from lifeloop_protocol.evidence import Reference


class Citation(Struct, kw_only=True):
    """What was found for one reference."""

    call: Call | None = None
    is_among_runs: bool = False
    # Why there is nothing to search, if there is not.
    no_log: Refusal | None = None
    # The checkout in which the work is being done.
    checkout: str
    # For each required command, the latest calls of it that are known.
    latest: dict[str, list[Call]] = {}
    # Whether a line that could not be read may have come after the call.
    may_be_outdated: bool = False


def find_cited(
    checkouts: Checkouts,
    logs: Logs,
    references: Sequence[Reference],
    required: Sequence[str],
    *,
    heeds_journal: bool,
) -> list[Citation]:
    """With `heeds_journal`, a failure that any session recorded counts as later than a pass."""
    by_log = defaultdict(list)
    for reference in references:
        by_log[reference.session_id, reference.transcript].append(reference)
    finder = _Finder(checkouts, logs, required, heeds_journal and not logs.is_tenant)
    citations: dict[Reference, Citation] = {}
    for (session_id, transcript), cited in by_log.items():
        if logs.means_runs(session_id, transcript):
            citations |= {reference: finder.among_runs(reference) for reference in cited}
        else:
            citations |= finder.in_log(session_id, transcript, cited)
    return [citations[reference] for reference in references]


def query_for_command(project: Project, command: str) -> Query:
    return Query(commands.hint_of(command), partial(commands.runs, project, wanted=command))


def latest_run(checkouts: Checkouts, checkout: str, query: Query) -> Call | None:
    """The latest run in a checkout that a query takes."""
    return next(
        filter(query.takes, (run for run in checkouts.runs if run.checkout == checkout)), None
    )


class _Finder:
    def __init__(
        self, checkouts: Checkouts, logs: Logs, required: Sequence[str], heeds_journal: bool
    ) -> None:
        self._heeds_journal = heeds_journal
        self._checkouts = checkouts
        self._project = checkouts.project
        self._logs = logs
        self._required = {each: query_for_command(checkouts.project, each) for each in required}

    def among_runs(self, reference: Reference) -> Citation:
        checkout = self._project.checkout
        if reference.match:
            call = self._best_run(checkout, self._query_for_match(reference.match))
        else:
            runs = (run for run in self._checkouts.runs if run.call_id == reference.tool_use_id)
            call = next(runs, None)
        latest = self._latest(checkout, Found())
        return Citation(call=call, is_among_runs=True, checkout=checkout, latest=latest)

    def in_log(
        self, session_id: str | None, transcript: str | None, cited: list[Reference]
    ) -> dict[Reference, Citation]:
        try:
            root = self._logs.open(session_id, transcript)
        except (NotFound, UnusableFile) as refusal:
            return dict.fromkeys(cited, Citation(no_log=refusal, checkout=self._project.checkout))
        self._logs.remember(root)
        queries = {each: self._query_for_match(each.match) for each in cited if each.match}
        ids = {each.tool_use_id for each in cited if each.tool_use_id}
        found = search_settled(self._logs, root, ids, [*queries.values(), *self._required.values()])
        checkout = self._checkout_of_session(root.session_id, found.last_cwd)
        latest = self._latest(checkout, found)
        citations = {}
        for each in cited:
            if each in queries:
                call = found.latest.get(queries[each])
            else:
                call = found.by_id.get(each.tool_use_id or "")
            citation = citations[each] = Citation(checkout=checkout, latest=latest)
            if call:
                meant = [queries[each]] if each in queries else list(self._required.values())
                citation.call = self._as_recorded(call, meant)
                if not citation.call.is_run and (each.match or self._required):
                    citation.may_be_outdated = any(line.may_follow(call) for line in found.unread)
        return citations

    def _query_for_match(self, match: str) -> Query:
        """`make test` starts `make test-all` too. If both are required, each means itself."""
        own = self._required.get(match.strip())
        others = [query for query in self._required.values() if own and query is not own]

        def accepts(call: Call) -> bool:
            if any(query.accepts(call) for query in others) and not (own and own.accepts(call)):
                return False
            return commands.matches(self._project, call, match)

        return Query(commands.hint_of(match), accepts)

    def _best_run(self, checkout: str, query: Query) -> Call | None:
        """The latest run in this checkout or on the same files; failing that, in any checkout."""
        elsewhere = None
        for call in filter(query.takes, self._checkouts.runs):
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
        earliest, latest = (
            call.started_at_epoch_s or 0,
            call.ended_at_epoch_s or self._checkouts.context.clock(),
        )
        return [
            run
            for run in self._checkouts.runs
            if run.command in recorded
            and checkout in (None, run.checkout)
            and earliest <= (run.started_at_epoch_s or 0) <= latest
        ]

    def _checkout_of_session(self, session_id: str, last_cwd: str | None) -> str:
        """The project's checkout, unless a session that began there has moved into another."""
        here = self._project.checkout
        if read_session(self._checkouts.context, session_id).started_in != here:
            return here
        return commands.place_of(self._project, last_cwd, ()).checkout or here

    def _latest(self, checkout: str, found: Found) -> dict[str, list[Call]]:
        latest: dict[str, list[Call]] = {}
        recorded = []
        if self._required and checkout == self._project.checkout and self._heeds_journal:
            recorded = commands_in(self._checkouts.context, self._project)
        for command, query in self._required.items():
            logged = found.latest.get(query)
            latest[command] = [self._as_recorded(logged, [query])] if logged else []
            run = None if self._logs.is_tenant else latest_run(self._checkouts, checkout, query)
            if run and (
                run.has_ended or self._checkouts.context.clock() - run.at_s < ABANDONED_AFTER_S
            ):
                latest[command].append(run)
            if failure := failed_since(self._project, recorded, command, 0):
                latest[command].append(failure)
        return latest
