"""What a family gives to `resume`. Each family's `brief.py` adds its items to one `BriefDraft`."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from msgspec import Struct

from lifeloop.core.failures import as_lifeloop_error
from lifeloop_protocol.errors import InvalidIdentifier, LifeloopError, printable
from lifeloop_protocol.resume import BriefItem, Kind

_MAX_DAMAGE_ITEMS = 5
_MAX_DAMAGE_CHARS = 300


class Offer(Struct, eq=False):
    """An item that a brief has if there is room."""

    item: BriefItem
    # If a kind's items do not all fit, those of lower rank are kept first. A negative rank asks for
    # a place before any kind has had its share of the budget.
    rank: int = 0
    # In place of its kind's usual heading.
    heading: str = ""
    # Less shortened texts, the fullest last, for when there is room left.
    fuller: Sequence[str] = ()
    # It would mislead without these, so it is shown only with them.
    needs: "list[Offer]" = []


class BriefDraft:
    """All that could go into a brief, before it is cut to its budget."""

    def __init__(self, thread: str) -> None:
        self.thread = thread
        # A kind's items are shown in this order.
        self.offers: list[Offer] = []
        # How many more of each kind exist, but were not even read.
        self.unread: Counter[Kind] = Counter()
        self.notebook_revision: str | None = None
        self.goal_revisions: dict[str, int] = {}

    def add(self, kind: Kind, label: str, text: str = "", *, rank: int = 0) -> Offer:
        self.offers.append(Offer(BriefItem(kind=kind, label=printable(label), text=text), rank))
        return self.offers[-1]

    def keep_only(self, kinds: Collection[Kind]) -> None:
        kept = with_needs(each for each in self.offers if each.item.kind in kinds)
        self.offers = [each for each in self.offers if each in kept]
        self.unread = Counter({kind: self.unread[kind] for kind in kinds})

    def add_damage(self, source: str, problem: str) -> None:
        if sum(each.item.kind == "damage" for each in self.offers) < _MAX_DAMAGE_ITEMS:
            self.add("damage", source, problem[:_MAX_DAMAGE_CHARS])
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


def with_needs(offers: Iterable[Offer]) -> set[Offer]:
    """The offers, those that they need, and those that these need in turn."""
    found, waiting = set(), list(offers)
    while waiting:
        if (offer := waiting.pop()) not in found:
            found.add(offer)
            waiting += offer.needs
    return found
