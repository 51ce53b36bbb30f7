"""The parts that both screens have: a page of text, and a prompt."""

from collections.abc import Callable

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalGroup, VerticalScroll
from textual.widgets import Input, Static

from lifeloop.screen.wording import plain


class Page(VerticalScroll, can_focus=False):
    """A text under a title, which scrolls."""

    DEFAULT_CSS = "Page { padding: 0 1; border-title-color: $text; scrollbar-size-vertical: 1; }"

    def __init__(self) -> None:
        self._text = Static()
        super().__init__(self._text)

    def show(self, title: Text, text: Text) -> None:
        self.border_title = title
        self._text.update(text)


class Prompt(VerticalGroup):
    """A line for messages, and below it a question with its answer while one is being asked."""

    DEFAULT_CSS = """
    Prompt { padding: 0 1; }
    Prompt Static { max-height: 6; }
    Prompt #question { text-style: bold; }
    Prompt #question, Prompt Input { display: none; }
    """

    def __init__(self) -> None:
        super().__init__()
        self._message = Static()
        self._question = Static(id="question")
        self._answer = Input(compact=True, select_on_focus=False)
        self._on_typed: Callable[[str], None] | None = None

    def compose(self) -> ComposeResult:
        self._answer.cursor_blink = False  # A blink is a repaint, and the screen should idle.
        yield from (self._message, self._question, self._answer)

    @property
    def is_asking(self) -> bool:
        return self._on_typed is not None

    def show(self, message: Text) -> None:
        self._message.update(message)
        # Its line is kept while empty, so that the rows do not jump when a message comes.
        self._message.display = bool(message) or not self.is_asking

    def ask(self, question: str, on_typed: Callable[[str], None]) -> None:
        self._on_typed = on_typed
        self._question.update(Text(plain(question)))
        self._answer.value = ""
        self._question.display = self._answer.display = True
        self.screen.set_focus(self._answer)

    def stop_asking(self) -> None:
        self._on_typed = None
        self.screen.set_focus(None)
        self._question.display = self._answer.display = False

    def on_input_submitted(self, event: Input.Submitted) -> None:
        if on_typed := self._on_typed:
            self.stop_asking()
            on_typed(event.value.strip())
