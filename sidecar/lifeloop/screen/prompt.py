"""The foot of a screen, where it speaks, tells its keys, and is typed to."""

from collections.abc import Callable

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.widgets import Input, Static

from lifeloop.screen.wording import plain

# A key, and what it does.
Hint = tuple[str, str]
KEY = "bold #ffcb52"

WHILE_TYPING = [("enter", "confirm"), ("esc", "go back")]
_ALWAYS = [("?", "keys"), ("q", "quit")]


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


# Tells the keys: the ones that apply now on the last line, and all of them on a page.


class KeyLine(Static):
    DEFAULT_CSS = "KeyLine { height: 1; background: $panel; }"


def in_a_line(hints: list[Hint]) -> Text:
    line = Text()
    for key, meaning in hints:
        line.append(f" {key}", KEY).append(f" {meaning} ")
    return line


def key_line(hints: list[Hint], width: int) -> Text:
    """As many of the hints as fit, from the first. The way to the others always stays."""
    while hints and in_a_line(hints + _ALWAYS).cell_len > width:
        hints = hints[:-1]
    return in_a_line(hints + _ALWAYS)


def every_key(meanings: dict[str, str]) -> Text:
    return Text("\n").join(
        Text.assemble((f"{key:10}", KEY), each) for key, each in meanings.items()
    )
