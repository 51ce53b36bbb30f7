"""The methods that span the families."""

from lifeloop.core.binding import Route
from lifeloop.upkeep.check import check
from lifeloop.upkeep.exporting import export
from lifeloop.upkeep.importing import import_
from lifeloop.upkeep.projects import adopt
from lifeloop.upkeep.repair import repair
from lifeloop_protocol import upkeep as wire

ROUTES = (
    Route(wire.ADOPT, adopt, positional="path"),
    Route(wire.CHECK, check),
    Route(wire.EXPORT, export, positional="path"),
    Route(wire.IMPORT, import_, positional="path"),
    Route(wire.REPAIR, repair, positional="path", prose="text", is_report=True),
)
