"""What a family gives to `resume`. Each family's `brief.py` adds its items to one `BriefDraft`."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from lifeloop.core.failures import as_lifeloop_error
from lifeloop_protocol.errors import InvalidIdentifier, LifeloopError, printable
from lifeloop_protocol.resume import BriefItem, Kind

MAX_DAMAGE_ITEMS = 5
MAX_DAMAGE_CHARS = 300
# How an item's label ends in a brief that draws on an earlier session.
OF_EARLIER_SESSION, OF_THIS_SESSION = ", earlier session", ", this session"


class BriefDraft:
    """All that could go into a brief, before it is cut to its budget."""

    def __init__(self, thread: str) -> None:
        self.thread = thread
        self.items: list[BriefItem] = []
        # By an item's place in `items`, its rank, where that is not 0.
        self.ranks: dict[int, int] = {}
        # When the session was last active whose words, plan and failures these are, if it is an
        # earlier one than the reader's.
        self.earlier_session_at: str | None = None
        # How many more of each kind exist, but were not even read.
        self.unread: Counter[Kind] = Counter()
        self.notebook_revision: str | None = None
        self.goal_revisions: dict[str, int] = {}

    def add(self, kind: Kind, label: str, text: str = "", *, rank: int = 0) -> None:
        """Add an item. A kind's items are shown in the order added.

        If they do not all fit, those of lower rank are kept first. A negative rank asks for a
        place before any kind has had its share of the budget.
        """
        if rank:
            self.ranks[len(self.items)] = rank
        self.items.append(BriefItem(kind=kind, label=printable(label), text=text))

    def keep_only(self, kinds: Collection[Kind]) -> None:
        kept = [index for index, item in enumerate(self.items) if item.kind in kinds]
        self.ranks = {new: self.ranks[old] for new, old in enumerate(kept) if old in self.ranks}
        self.items = [self.items[index] for index in kept]
        self.unread = Counter({kind: self.unread[kind] for kind in kinds})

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
