"""What every screen does: it moves and quits by the same keys, and has a prompt and a key line.

Every key is a priority binding, which Textual runs before it reads the next key. So text that is
typed straight after a key that asks reaches the prompt, and is never taken for more commands.
"""

from textual.app import App
from textual.binding import Binding, BindingType

from lifeloop.screen.prompt import Hint, KeyLine, Prompt, in_a_line, key_line
from lifeloop.system.stopping import call_when_terminated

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


class ScreenApp(App[None]):
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = None

    def __init__(self) -> None:
        super().__init__()
        self._prompt = Prompt()
        self._key_line = KeyLine()

    def on_mount(self) -> None:
        if not self.is_headless:  # Being killed outright would leave the terminal garbled.
            call_when_terminated(self.exit)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """While the prompt asks, the keys are its text."""
        return not self._prompt.is_asking or action in ("go_back", "leave")

    def action_leave(self) -> None:
        self.exit()

    def _show_keys(self, hints: list[Hint]) -> None:
        is_typing = self._prompt.is_asking
        self._key_line.update(in_a_line(hints) if is_typing else key_line(hints, self.size.width))
