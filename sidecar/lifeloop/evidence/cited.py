"""Finds the attempt that each reference cites, in a session's log or among the project's runs."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from msgspec import Struct

from lifeloop.evidence import commands
from lifeloop.evidence.attempts import Attempt, Query, from_run
from lifeloop.evidence.known_sessions import known_session
from lifeloop.evidence.places import place_of
from lifeloop.evidence.scene import Scene, Unchecked
from lifeloop.evidence.search import ABANDONED_AFTER_S, Found, search_settled
from lifeloop.evidence.sessions import Sessions
from lifeloop.project.locate import Project
from lifeloop_protocol.errors import NotFound, Refusal, UnusableFile
from lifeloop_protocol.evidence import Reference


class Citation(Struct, kw_only=True):
    """What was found for one reference."""

    attempt: Attempt | None = None
    is_among_runs: bool = False
    # Why there is nothing to search, if there is not.
    no_log: Refusal | None = None
    # The checkout in which the work is being done.
    checkout: str
    # For each required command, the latest attempts at it that are known.
    latest: dict[str, list[Attempt]] = {}
    # Whether a line that could not be read may have come after the attempt.
    may_be_outdated: bool = False


def find_cited(
    scene: Scene, sessions: Sessions, references: Sequence[Reference], required: Sequence[str]
) -> list[Citation]:
    by_log = defaultdict(list)
    for reference in references:
        by_log[reference.session_id, reference.transcript].append(reference)
    finder = _Finder(scene, sessions, required)
    citations: dict[Reference, Citation] = {}
    for (session_id, transcript), cited in by_log.items():
        if sessions.means_runs(session_id, transcript):
            citations |= {reference: finder.among_runs(reference) for reference in cited}
        else:
            citations |= finder.in_log(session_id, transcript, cited)
    return [citations[reference] for reference in references]


def query_for_command(project: Project, command: str) -> Query:
    return Query(commands.hint_of(command), partial(commands.runs, project, wanted=command))


def latest_run(scene: Scene, checkout: str, query: Query) -> Attempt | None:
    """The latest run in a checkout that a query takes."""
    attempts = (from_run(run) for run in scene.runs if run.checkout == checkout)
    return next(filter(query.takes, attempts), None)


class _Finder:
    def __init__(self, scene: Scene, sessions: Sessions, required: Sequence[str]) -> None:
        self._scene = scene
        self._project = scene.project
        self._sessions = sessions
        self._required = {each: query_for_command(scene.project, each) for each in required}

    def among_runs(self, reference: Reference) -> Citation:
        checkout = self._project.checkout
        if reference.match:
            attempt = self._best_run(checkout, self._query_for_match(reference.match))
        else:
            runs = (run for run in self._scene.runs if run.run_id == reference.tool_use_id)
            attempt = next(map(from_run, runs), None)
        latest = self._latest(checkout, Found())
        return Citation(attempt=attempt, is_among_runs=True, checkout=checkout, latest=latest)

    def in_log(
        self, session_id: str | None, transcript: str | None, cited: list[Reference]
    ) -> dict[Reference, Citation]:
        try:
            root = self._sessions.open(session_id, transcript)
        except (NotFound, UnusableFile) as refusal:
            return dict.fromkeys(cited, Citation(no_log=refusal, checkout=self._project.checkout))
        self._sessions.remember(root)
        queries = {each: self._query_for_match(each.match) for each in cited if each.match}
        ids = {each.tool_use_id for each in cited if each.tool_use_id}
        found = search_settled(
            self._sessions, root, ids, [*queries.values(), *self._required.values()]
        )
        checkout = self._checkout_of_session(root.session_id, found.last_cwd)
        latest = self._latest(checkout, found)
        citations = {}
        for each in cited:
            if each in queries:
                attempt = found.latest.get(queries[each])
            else:
                attempt = found.by_id.get(each.tool_use_id or "")
            citation = citations[each] = Citation(checkout=checkout, latest=latest)
            if attempt:
                meant = [queries[each]] if each in queries else list(self._required.values())
                citation.attempt = self._as_recorded(attempt, meant)
                if not citation.attempt.run and (each.match or self._required):
                    citation.may_be_outdated = any(
                        line.may_follow(attempt) for line in found.unread
                    )
        return citations

    def _query_for_match(self, match: str) -> Query:
        """`make test` starts `make test-all` too. If both are required, each means itself."""
        own = self._required.get(match.strip())
        others = [query for query in self._required.values() if own and query is not own]

        def accepts(line: commands.Line) -> bool:
            if any(query.accepts(line) for query in others) and not (own and own.accepts(line)):
                return False
            return commands.matches(self._project, line, match)

        return Query(commands.hint_of(match), accepts)

    def _best_run(self, checkout: str, query: Query) -> Attempt | None:
        """The latest run in this checkout or on the same files; failing that, in any checkout."""
        elsewhere = None
        for attempt in filter(query.takes, map(from_run, self._scene.runs)):
            assert attempt.run
            if attempt.run.checkout == checkout:
                return attempt
            content = self._scene.content(checkout)
            if not isinstance(content, Unchecked) and attempt.run.content_after == content.digest:
                return attempt
            elsewhere = elsewhere or attempt
        return elsewhere

    def _as_recorded(self, attempt: Attempt, meant: Sequence[Query]) -> Attempt:
        """The run itself, for a call that went through `lifeloop run`: its record knows more.

        A line may hold several runs, and other commands too. Only a run that is `meant` stands
        for it. If nothing is meant in particular, the last does, unless the line failed.
        """
        for run in self._runs_within(attempt):
            if any(query.takes(run) for query in meant) or not (meant or attempt.went_wrong):
                return run
        return attempt

    def _runs_within(self, attempt: Attempt) -> list[Attempt]:
        """The runs that a call made, the latest first."""
        line = attempt.line
        recorded = commands.recorded_commands(line) if line else []
        if line is None or not recorded or self._sessions.is_tenant:
            return []
        # Another agent may have run the same command meanwhile, in another worktree.
        checkout = commands.place_of_line(self._project, line).checkout
        earliest, latest = attempt.started_s or 0, attempt.ended_s or self._scene.context.clock()
        return [
            from_run(run)
            for run in self._scene.runs
            if run.command in recorded
            and checkout in (None, run.checkout)
            and earliest <= run.started_at_epoch_s <= latest
        ]

    def _checkout_of_session(self, session_id: str, last_cwd: str | None) -> str:
        """The project's checkout, unless a session that began there has moved into another."""
        here = self._project.checkout
        known = known_session(self._scene.context, session_id)
        if known is None or known.started_in != here:
            return here
        return place_of(self._project, last_cwd, ()).checkout or here

    def _latest(self, checkout: str, found: Found) -> dict[str, list[Attempt]]:
        latest: dict[str, list[Attempt]] = {}
        for command, query in self._required.items():
            logged = found.latest.get(query)
            latest[command] = [self._as_recorded(logged, [query])] if logged else []
            run = None if self._sessions.is_tenant else latest_run(self._scene, checkout, query)
            if run and (
                run.has_ended or self._scene.context.clock() - run.at_s < ABANDONED_AFTER_S
            ):
                latest[command].append(run)
        return latest
