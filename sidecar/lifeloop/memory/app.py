"""The screen: sessions beside their conversation, with search results or a page laid over them.

Every call runs in a worker. A new reading cancels the one before it of the same name, so a late
answer never replaces a newer one.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Literal

from msgspec.structs import replace
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.events import Key
from textual.widgets import Input

from lifeloop.client import Client
from lifeloop.memory import layout
from lifeloop.memory.rows import Rows
from lifeloop.screen.app import WHILE_TYPING, Hint, ScreenApp, bindings, every_key
from lifeloop.screen.wording import BAD, FAILURES, GOOD, fitted, plain, trouble
from lifeloop_protocol import journal as wire
from lifeloop_protocol.method import Method, P, R
from lifeloop_protocol.resume import RESUME, Resume

View = Literal["sessions", "conversation", "results", "page"]

# So that rows which the person runs past, and words that are half typed, are not all read.
READING_DELAY_S = 0.08
POLL_INTERVAL_S = 2.0
PAGE_ITEMS = 500
_MAX_RESULTS = 50
_BRIEF_CHARS = 10_000
# The id of the row above the sessions.
_PINS = ""

NO_SESSION = "\n  The journal is empty. To read past sessions:\n\n      lifeloop journal import"
_NO_PIN = "\n  Nothing is pinned. Press p on an entry to\n  put it into every brief."

_KEYS = {
    "pageup": "page(-1)",
    "pagedown": "page(1)",
    "enter,right,l": "open",
    "left,h": "go_back",
    "p": "pin",
    "x": "erase",
    "b": "brief",
    "r": "read_again",
    "question_mark": "help",
}
_EVERY_KEY = {
    "↑ ↓  k j": "Move; also page up, page down, home and end",
    "enter  →": "Open a session, a result, folded commands or a whole entry",
    "esc  ←": "Go back",
    "/": "Search as you type",
    "p": "Pin the entry into every brief, or unpin it",
    "x": "Erase the entry or the session for good, after asking",
    "b": "Show the brief that the next agent would get",
    "r": "Read the journal again",
    "q": "Quit",
}
_HINTS: dict[View, list[Hint]] = {
    "sessions": [("enter", "open"), ("/", "search"), ("b", "brief"), ("x", "erase session")],
    "conversation": [
        *(("enter", "open"), ("esc", "back"), ("p", "pin"), ("x", "erase")),
        *(("/", "search"), ("b", "brief")),
    ],
    "results": [("↑↓", "choose"), ("enter", "open"), ("esc", "back")],
    "page": [("↑↓", "scroll"), ("esc", "back")],
}


class MemoryApp(ScreenApp):
    BINDINGS = bindings(_KEYS)
    CSS = """
    Rows { border: round #484848; border-title-color: $text; border-subtitle-color: #a0a0a0; }
    Rows, Page { height: 1fr; }
    .active, Page { border: round #6cc7f5; }
    #sessions { width: 36%; max-width: 50; }
    #conversation { width: 1fr; }
    """

    def __init__(self, client: Client) -> None:
        super().__init__(client)
        # A row that is only an id is the pins', or a session that only a search has found.
        self._sessions = Rows("sessions", layout.session_parts)
        self._conversation = Rows("conversation", layout.fold_parts)
        self._results: Rows[wire.Excerpt] = Rows(
            "results", lambda excerpt: layout.excerpt_parts(excerpt, self._found_words)
        )
        self._panes = Horizontal(self._sessions, self._conversation)
        # The way by which the person came to the view that is last. Going back retraces it.
        self._trail: list[View] = ["sessions"]
        self._unfolded_ids: set[str | None] = set()
        self._found_words = ""
        # The session that was active last, if any, as it was when the list was read.
        self._newest: list[wire.JournalSession] = []

    def compose(self) -> ComposeResult:
        yield from (self._panes, self._results, self._page, self._prompt, self._key_line)

    def on_mount(self) -> None:
        self._sessions.border_title = "Sessions"
        self._sessions.show([], if_empty="\n  Loading…")
        self._start("listing", self._read_sessions)
        self._sessions.set_interval(POLL_INTERVAL_S, self._follow)
        self._draw()

    @property
    def _view(self) -> View:
        return self._trail[-1]

    @property
    def _rows(self) -> Rows[Any]:
        """The list that the keys act on, unless a page is shown."""
        lists: dict[View, Rows[Any]] = {"sessions": self._sessions, "results": self._results}
        return lists.get(self._view, self._conversation)

    @property
    def _session_id(self) -> str:
        return _id_of(self._sessions.selected or _PINS)

    # Keys that look around.

    def action_move(self, rows: int) -> None:
        session_id = self._session_id
        if self._view == "page":
            self._page.scroll_relative(y=rows, animate=False)
        else:
            self._rows.move(rows)
        if self._session_id != session_id:
            self._change_conversation()
        self._draw()

    def action_page(self, step: int) -> None:
        rows = self._page.size.height - 1 if self._view == "page" else self._rows.rows_in_view
        self.action_move(step * rows)

    def action_open(self) -> None:
        fold, excerpt = self._conversation.selected, self._results.selected
        if self._view == "sessions":
            self._enter("conversation")
        elif self._view == "results" and excerpt:
            self._open_result(excerpt)
        elif self._view == "conversation" and fold and len(fold) > 1:
            self._unfolded_ids.update(entry.entry_id for entry in fold)
            self._show_entries([entry for each in self._conversation.items for entry in each])
        elif self._view == "conversation" and fold:
            text = layout.whole(fold[0].question, fold[0].text, fold[0].output)
            self._show_page(layout.heading_of(fold[0]), text)

    def action_go_back(self) -> None:
        is_only_a_question = self._prompt.is_asking and self._view != "results"
        self._prompt.stop_asking()
        self.workers.cancel_group(self, self._view)
        if not is_only_a_question and len(self._trail) > 1:
            self._trail.pop()
        self._draw()

    def action_help(self) -> None:
        self._show_page(Text("Keys"), every_key(_EVERY_KEY))

    def action_brief(self) -> None:
        async def read() -> None:
            brief = await self._call(RESUME, Resume(max_chars=_BRIEF_CHARS))
            self._page.show(title, layout.whole(brief.text))

        title = Text("The next agent's brief")
        self._show_page(title, Text())
        self._start("page", read)

    def action_read_again(self) -> None:
        self._start("listing", self._read_sessions)
        self._start("entries", self._read_entries)

    # Searching.

    def action_search(self) -> None:
        self._found_words = self._results.border_title = ""
        self._results.show([], 0)
        self._trail = ["sessions", "results"]
        self._prompt.ask("Search what was said, planned and run:", self._finish_search)
        self._draw()

    def on_input_changed(self, event: Input.Changed) -> None:
        if self._view == "results" and self._prompt.is_asking:
            self._start("results", partial(self._search, event.value.strip()))

    def on_key(self, event: Key) -> None:
        """The arrows that the prompt passes on choose a result."""
        if self._view == "results" and self._prompt.is_asking and event.key in ("up", "down"):
            self._results.move(1 if event.key == "down" else -1)

    def _finish_search(self, words: str) -> None:
        async def open_when_found() -> None:
            await self._search(words)
            self.action_open()

        self._start("results", open_when_found)
        self._draw()

    async def _search(self, words: str) -> None:
        if words == self._found_words:
            return
        await asyncio.sleep(READING_DELAY_S)
        found = await self._call(wire.RECALL, wire.Recall(words=words, limit=_MAX_RESULTS))
        self._found_words = words
        title = "Found" if found.has_every_word else "Nothing holds every word; these hold some"
        more = " (the best; add words to narrow it)" if found.truncated else ""
        self._results.border_title = title + more if found.excerpts else ""
        self._results.show(found.excerpts, 0, "\n  Nothing was found." if words else "")
        self._draw(" ".join(warning.message for warning in found.warnings))

    def _open_result(self, excerpt: wire.Excerpt) -> None:
        if excerpt.session_id is None:  # From the notebook.
            self._show_page(Text(plain(excerpt.label or excerpt.kind)), layout.whole(excerpt.text))
            return
        session_id = _PINS if excerpt.kind == "pin" else excerpt.session_id
        self._show_sessions(list(self._sessions.items), session_id)
        self._change_conversation(excerpt.entry_id)
        self._enter("conversation")

    # Keys that write.

    def action_pin(self) -> None:
        entry = self._chosen_entry()
        if entry and entry.pinned:
            unpin = wire.Unpin(entry_id=entry.entry_id, all_projects=entry.pinned == "all_projects")
            write = partial(self._write, wire.UNPIN, unpin, "Unpinned.")
            if entry.kind == "pin":  # Its words are stored nowhere else.
                self._confirm("this pin", entry.text, write)
            else:
                write()
        elif entry:
            self._write(wire.PIN, wire.Pin(entry_id=entry.entry_id), "Pinned into every brief.")

    def action_erase(self) -> None:
        session = self._sessions.selected
        if self._view == "sessions" and isinstance(session, wire.JournalSession):
            what, words = "the session", layout.title_of(session)
            request = wire.ForgetJournal(session_id=session.session_id)
        elif entry := self._chosen_entry():
            what, words = "this entry", entry.text
            request = wire.ForgetJournal(entry_id=entry.entry_id)
        else:
            return
        self._confirm(what, words, partial(self._write, wire.FORGET, request, "Erased."))

    def _chosen_entry(self) -> wire.JournalEntry | None:
        """The one entry that a key may act on. If there is none, the person is told."""
        fold = self._conversation.selected
        if self._view == "conversation" and fold and len(fold) == 1:
            return fold[0]
        self._draw("Choose one entry of a conversation first: enter opens, and esc goes back.")
        return None

    def _confirm(self, what: str, words: str, erase: Callable[[], None]) -> None:
        def on_typed(answer: str) -> None:
            if answer.lower() in ("y", "yes"):
                erase()
            else:
                self._draw("Nothing was erased.", "")

        start = fitted(Text(plain(words)), 30).plain.strip()
        self._prompt.ask(f"Erase {what}, “{start}”, for good? Type y to erase.", on_typed)
        self._draw()

    def _write(self, method: Method[P, Any], params: P, outcome: str) -> None:
        async def write() -> None:
            try:
                await self._call(method, params)
            finally:  # Also after a failure, which may have left the screen out of date.
                self.action_read_again()
            self._draw(outcome, GOOD)

        self._draw()
        self._start(repr(params), write)

    # Reading.

    def _start(self, name: str, work: Callable[[], Awaitable[None]]) -> None:
        async def work_or_say_why_not() -> None:
            try:
                await work()
            except FAILURES as error:
                self._draw(f"That did not work: {trouble(error)}")

        self.run_worker(work_or_say_why_not, group=name, exclusive=True)  # type: ignore[arg-type]

    def _follow(self) -> None:
        """Read the journal again if a session has gone on, unless the person waits for a call."""

        async def look() -> None:
            newest = await self._call(wire.SESSIONS, wire.ListSessions(limit=1))
            if newest.sessions != self._newest:
                await self._read_sessions()

        if not self.workers:
            self._start("listing", look)

    async def _every_page(self, method: Method[Any, R], params: Any) -> list[R]:
        pages: list[Any] = [await self._call(method, replace(params, limit=PAGE_ITEMS))]
        while cursor := pages[-1].next_cursor:
            pages.append(await self._call(method, replace(params, limit=PAGE_ITEMS, cursor=cursor)))
        return pages

    async def _read_sessions(self) -> None:
        pages = await self._every_page(wire.SESSIONS, wire.ListSessions())
        was_empty, self._newest = not self._newest, pages[0].sessions[:1]
        rows: list[wire.JournalSession | str] = [_PINS]
        rows += (session for page in pages for session in page.sessions)
        # The pins' row is left for the first session that comes, unless the person is reading it.
        before = None if was_empty and self._view == "sessions" else self._sessions.selected
        if isinstance(before, str) or (before and before.session_id in map(_id_of, rows)):
            self._show_sessions(rows, _id_of(before))
            if self._sessions.selected != before:
                self._start("entries", self._read_entries)
        else:
            self._sessions.show(rows, self._sessions.index or 1)
            self._change_conversation()

    def _show_sessions(self, rows: list[wire.JournalSession | str], selected_id: str) -> None:
        if selected_id not in map(_id_of, rows):
            rows.insert(1, selected_id)
        self._sessions.show(rows, list(map(_id_of, rows)).index(selected_id))

    def _change_conversation(self, entry_id: str | None = None) -> None:
        """Show the selected session, at an entry. Until it is read, there is nothing to act on."""
        self._unfolded_ids = {entry_id}
        branch = getattr(self._sessions.selected, "branch", None)
        title = f"Conversation on {plain(branch)}" if branch else "Conversation"
        self._conversation.border_title = Text(title if self._session_id else "Pins")
        self._conversation.show([], 0)
        self._start("entries", partial(self._read_entries, entry_id))

    async def _read_entries(self, entry_id: str | None = None) -> None:
        await asyncio.sleep(READING_DELAY_S)
        request = wire.ListJournal(session_id=self._session_id or None, pinned=not self._session_id)
        pages = await self._every_page(wire.LIST, request)
        self._show_entries([entry for page in pages for entry in page.entries][::-1], entry_id)

    # Drawing.

    def _show_entries(self, entries: list[wire.JournalEntry], entry_id: str | None = None) -> None:
        folds = list(layout.folded(entries, self._unfolded_ids))
        index = next((at for at, fold in enumerate(folds) if fold[0].entry_id == entry_id), None)
        if_empty = _NO_PIN if len(self._sessions.items) > 1 else NO_SESSION
        self._conversation.show(folds, index, "" if self._session_id else if_empty)
        if entry_id and index is None:
            self._draw("That entry is no longer in the journal.")

    def _show_page(self, title: Text, text: Text) -> None:
        self.workers.cancel_group(self, "page")
        self._page.show(title, text)
        self._page.scroll_home(animate=False)
        self._enter("page")

    def _enter(self, view: View) -> None:
        if view != self._view:
            self._trail.append(view)
        self._draw()

    def _draw(self, message: str = "", style: str = BAD) -> None:
        self._panes.display = self._view in ("sessions", "conversation")
        self._results.display = self._view == "results"
        self._page.display = self._view == "page"
        for rows in (self._sessions, self._conversation, self._results):
            rows.set_class(rows is self._rows, "active")
        self._prompt.show(Text(plain(message), style))
        is_question = self._prompt.is_asking and self._view != "results"
        self._show_keys(WHILE_TYPING if is_question else _HINTS[self._view])


def _id_of(session: wire.JournalSession | str) -> str:
    return session if isinstance(session, str) else session.session_id
