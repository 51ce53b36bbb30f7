"""What every screen does: it moves and quits by the same keys, and has a prompt and a key line.

Every key is a priority binding, which Textual runs before it reads the next key. So text that is
typed straight after a key that asks reaches the prompt, and is never taken for more commands.
"""

import asyncio
from abc import abstractmethod

from rich.text import Text
from textual.app import App
from textual.binding import Binding, BindingType
from textual.widgets import Static

from lifeloop.client import Client
from lifeloop.screen.widgets import Page, Prompt
from lifeloop.screen.wording import KEY
from lifeloop.system.stopping import call_when_terminated
from lifeloop_protocol.method import Method, P, R

# A key, and what it does.
Hint = tuple[str, str]

WHILE_TYPING = [("enter", "confirm"), ("esc", "go back")]
_COMMON_KEYS = {
    "up,k": "move(-1)",
    "down,j": "move(1)",
    "pageup": "move(-10)",
    "pagedown": "move(10)",
    "home": "move(-1000000)",
    "end": "move(1000000)",
    "escape": "go_back",
    "slash": "search",
    "q": "quit",
    "ctrl+c": "leave",
}


def bindings(own_keys: dict[str, str]) -> list[BindingType]:
    """A screen's keys, with the common ones. Each names its action."""
    return [Binding(*each, priority=True) for each in (_COMMON_KEYS | own_keys).items()]


def every_key(meanings: dict[str, str]) -> Text:
    lines = (Text.assemble((f"{key:10}", KEY), each) for key, each in meanings.items())
    return Text("\n").join(lines)


class ScreenApp(App[None]):
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = None
    DEFAULT_CSS = "#keys { height: 1; background: $panel; }"

    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client = client
        self._page = Page()
        self._prompt = Prompt()
        self._key_line = Static(id="keys")

    def on_mount(self) -> None:
        if not self.is_headless:  # Being killed outright would leave the terminal garbled.
            call_when_terminated(self.exit)

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """While the prompt asks, the keys are its text."""
        return not self._prompt.is_asking or action in ("go_back", "leave")

    def action_leave(self) -> None:
        self.exit()

    async def _call(self, method: Method[P, R], params: P) -> R:
        return await asyncio.to_thread(self._client.call, method, params)

    @abstractmethod
    def _draw(self) -> None:
        """Bring every part up to date."""

    def _show_keys(self, hints: list[Hint]) -> None:
        """Show as many as fit, from the first. The way to the others always stays."""
        always = [] if self._prompt.is_asking else [("?", "keys"), ("q", "quit")]
        while hints and always and _in_a_line(hints + always).cell_len > self.size.width:
            hints = hints[:-1]
        self._key_line.update(_in_a_line(hints + always))


def _in_a_line(hints: list[Hint]) -> Text:
    return Text().join(Text.assemble((f" {key}", KEY), f" {does} ") for key, does in hints)
