"""Gets damaged SQLite files out of the way of an import that may overwrite, and keeps them."""

from collections.abc import Callable

from lifeloop.chain import backup as chain
from lifeloop.core.context import Context
from lifeloop.core.upkeep_contract import Damage, Part
from lifeloop.journal import backup as journal
from lifeloop.storage.sql.sqlite import Sqlite
from lifeloop.work import backup as work
from lifeloop_protocol.upkeep import Export

DATABASES: dict[str, Callable[[Context], Sqlite]] = {
    "work": work.local_database,
    "chain": chain.local_database,
    "journal": journal.local_database,
}


class Salvage:
    """What is damaged in one family's SQLite file, if it has one. Looking changes nothing."""

    def __init__(self, context: Context, family: str, part: Part) -> None:
        self._database = DATABASES[family](context) if family in DATABASES else None
        self._has_damage = False
        # If so, the import starts a new file. Otherwise it replaces rows, and the rest stay.
        self.needs_new_file = False
        if self._database:
            for found in part.export(context, Export(path="unwritten")):
                if isinstance(found, Damage):
                    self._has_damage = True
                    self.needs_new_file |= found.is_whole_file

    def keep_aside(self) -> str | None:
        """Move or copy the file if it is damaged, and say where it is kept."""
        if not (self._database and self._has_damage):
            return None
        return self._database.move_aside() if self.needs_new_file else self._database.copy_aside()
