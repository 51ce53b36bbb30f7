"""What a family gives to `resume`. Each family's `brief.py` adds its items to one `BriefDraft`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from lifeloop.core.failures import as_lifeloop_error
from lifeloop_protocol.errors import InvalidIdentifier, LifeloopError, printable
from lifeloop_protocol.resume import BriefItem, Kind

MAX_DAMAGE_ITEMS = 5
MAX_DAMAGE_CHARS = 300


class BriefDraft:
    """All that could go into a brief, before it is cut to its budget."""

    def __init__(self, thread: str) -> None:
        self.thread = thread
        self.items: list[BriefItem] = []
        # How many more of each kind exist, but were not even read.
        self.unread: Counter[Kind] = Counter()
        self.notebook_revision: str | None = None
        self.goal_revisions: dict[str, int] = {}

    def add(self, kind: Kind, label: str, text: str = "") -> None:
        self.items.append(BriefItem(kind=kind, label=printable(label), text=text))

    def add_damage(self, source: str, problem: str) -> None:
        if sum(item.kind == "damage" for item in self.items) < MAX_DAMAGE_ITEMS:
            self.add("damage", source, problem[:MAX_DAMAGE_CHARS])
        else:
            self.unread["damage"] += 1

    @contextmanager
    def reading(self, source: str) -> Iterator[None]:
        """A source that cannot be read becomes one item, and hides no other."""
        try:
            yield
        except InvalidIdentifier:  # The request is at fault, and not the source.
            raise
        except (LifeloopError, OSError) as error:
            self.add_damage(source, as_lifeloop_error(error).reason)
