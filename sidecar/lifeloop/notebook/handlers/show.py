"""The whole notebook, read without a lock. A damaged file is a warning and hides no other."""

from lifeloop.core.context import Context
from lifeloop.core.paging import Paged, page_of
from lifeloop.notebook.files.bindings_json import NotebookFile
from lifeloop.notebook.files.focus_md import TRUNCATED, FocusFile
from lifeloop.notebook.files.folder import Store
from lifeloop.notebook.files.plan_md import PlanFile, is_plan_name
from lifeloop.notebook.handlers import focus
from lifeloop.notebook.handlers.goals import read_goals
from lifeloop_protocol.errors import printable
from lifeloop_protocol.notebook import views as wire
from lifeloop_protocol.notebook.focus import Focus
from lifeloop_protocol.notebook.plans import Plan


def show(context: Context, request: wire.Show) -> wire.Contents:
    return read_contents(Store(context, request), request)


def read_contents(store: Store, paging: Paged | None = None) -> wire.Contents:
    own, file, goals, names, cursor = NotebookFile(), None, [], [], None
    trusted = None
    with store.tolerating_damage():
        own = trusted = NotebookFile.read(store)
    with store.tolerating_damage():
        file = FocusFile(store)
    with store.tolerating_damage():
        goals = read_goals(store, trusted)
    with store.tolerating_damage():
        names = [name for name in store.names("plans") if name.lower().endswith(".md")]
    if paging:
        names, cursor = page_of(names, paging, printable)
    plans: dict[str, Plan] = {}
    for name in names:
        if not is_plan_name(name):
            store.warn("ignored_file", "A plan's name is like plan-0001-title.md", f"plans/{name}")
        elif name[:9] in plans:
            store.warn("ignored_file", f"Another file is {name[:9]} already", f"plans/{name}")
        else:
            with store.tolerating_damage():
                plans[name[:9]] = PlanFile(store, name).shown()
    return wire.Contents(
        focus=Focus(
            body=file.body if file else "", active_plan_id=file.active_plan_id if file else None
        ),
        requirements=[focus.shown(entry, own) for entry in file.ledger.entries] if file else [],
        ledger_truncated=bool(file and TRUNCATED in file.ledger.lines),
        plans=list(plans.values()),
        goals=goals,
        path=printable(store.folder),
        next_cursor=cursor,
        warnings=store.warnings,
    )
