"""The checklists of spec-kit, Kiro and OpenSpec: their ids, and the order that a list implies."""

import os
import re
from collections import defaultdict
from itertools import groupby

from lifeloop.work.plan.items import MAX_DEPTH, Item, Plan

FORMATS = ("spec-kit", "kiro", "openspec")
TASK_ID = re.compile(
    r"[*_`\[\\ ]*+(?:P\\?\][*\[\\ ]*+)?(?P<id>T-?\d++(?:[.-]?\d+|-?[A-Za-z]+\d*)*+)"
)
NUMBER = re.compile(r"[*_]*+(?P<id>\d{1,3}[a-z]?(?:\.\d{1,3}[a-z]?)+|\d{1,3}[a-z]?(?=\.))[.:*_]*\s")
PARALLEL = re.compile(r"(?<!`)\[P\\?\]")
# Two runs of items are joined each to each while that takes at most this many waits an item, so
# that a load stays linear. The items of a short plan share an allowance, which gives them more.
_MAX_WAITS_EACH = 10
WAITS_ALLOWED = 50_000


def read_ids(plan: Plan) -> None:
    """Give the items their ids, and what their ids and marks say about them."""
    is_spec_kit = plan.format == "spec-kit"
    latest: dict[str, Item] = {}
    for item in plan.items:
        item.is_parallel = is_spec_kit and bool(PARALLEL.search(item.text))
        if found := (TASK_ID if is_spec_kit else NUMBER).match(item.text):
            item.number = found["id"]
            outer = None if is_spec_kit else latest.get(item.number.rpartition(".")[0])
            if outer and item.number.count(".") < MAX_DEPTH and not item.parent:
                item.parent, item.priority = outer, item.priority or outer.priority
                item.context = f"Subtask of: {outer.text}"
            latest[item.number] = item
    if is_spec_kit and latest:
        _leave_out_criteria(plan)
    # These tools name the folder, and begin the file with its first section.
    if not plan.title or re.match(r"(?i)(?:phase )?\d+[.:]", plan.title):
        plan.title = os.path.basename(os.path.dirname(plan.remarks.path))


def _leave_out_criteria(plan: Plan) -> None:
    """A box with no id is a task only among tasks. In one, or apart, it is a criterion."""
    sections = {item.under for item in plan.items if item.number}
    around = {item.parent for item in plan.items if item.number}
    owner: dict[Item, Item | None] = {}
    for item in plan.items:
        if item.number or item in around or re.match(r"\W*T[XN?]{2,}", item.text):
            continue
        if item.parent:
            if outer := owner.setdefault(item, owner.get(item.parent, item.parent)):
                outer.notes += [f"[{'x' if item.is_ticked else ' '}] {item.text}", *item.notes]
                outer.commands += item.commands
                outer.mentions += item.mentions
        elif item.under not in sections:
            owner[item] = None
    plan.items = [item for item in plan.items if item not in owner]
    for item in plan.items:
        item.parent = owner.get(item.parent, item.parent) if item.parent else None
    for line in plan.lines:
        line.item = owner.get(line.item, line.item) if line.item else None
    apart = [(item.line, item.text) for item, outer in owner.items() if not outer]
    plan.remarks.warn_of_lines("not_a_task", apart, "has no task id, so it is no todo", most=1)


def put_in_order(plan: Plan) -> None:
    """Have each item wait for the one before it, or for the run of side-by-side ones before it."""
    inside: dict[Item | None, list[Item]] = defaultdict(list)
    for item in plan.items:
        inside[item.parent].append(item)

    def order(siblings: list[Item]) -> list[Item]:
        """Order them, and give the open ones that whatever comes next must wait for."""
        # A ticked item holds nothing up, so the open ones before it are carried past it.
        carried: list[Item] = []
        last: list[Item] = []
        for _, members in groupby(siblings, lambda item: item.under if item.is_parallel else item):
            run = list(members)
            _join(run, carried, last, plan)
            required = [item for item in run if not item.is_optional]
            if any(not item.is_ticked for item in required):
                carried = []
            for item in run:
                if item.is_optional and item.parent and not last:
                    item.follows.append(item.parent)  # No sibling before it does the work.
                left = order(inside[item])
                if not item.is_optional:
                    carried += left if item.is_ticked else [item]
            last = required or last
        return carried

    order(inside[None])


def _join(run: list[Item], carried: list[Item], last: list[Item], plan: Plan) -> None:
    """Have a run wait for what is before it, with a number of waits that grows as the items do."""
    waits_each = max(_MAX_WAITS_EACH, WAITS_ALLOWED // len(plan.items))
    width = len(carried) + sum(item.is_ticked for item in last[: 100 * _MAX_WAITS_EACH])
    # How many of the run can each wait for all that is before it.
    most = waits_each * (width + len(run)) // max(width, 1)
    waiting = [item for item in run if not item.is_ticked]
    if len(run) <= most and (waiting or width <= 4 * _MAX_WAITS_EACH):
        before = carried + [each for each in last if each.is_ticked]
        for item in run:
            item.follows += before
    elif carried:
        for place, item in enumerate(waiting):
            item.follows += carried if place < most else [waiting[place % most]]
        if waiting[most:]:
            message = f"{len(waiting)} side-by-side items follow {len(carried)} others"
            plan.remarks.warn(
                "wide_phase", waiting[0].line, f"{message}, so {most} of them go first"
            )
