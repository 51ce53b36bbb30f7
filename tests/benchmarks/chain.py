import json
import os

import msgspec

from benchmarks.continuation import put
from benchmarks.measure import Wire, compare, encode, row
from support.chains import SCOPE, history

SENTENCE = "High water at the north gauge comes 50 minutes later each day.\n"


def turn(wire, after=None):
    """About 4 KB: a question, and an answer with an id."""
    response_id = wire.call("chain.reserve", scope=SCOPE)["response_id"]
    part = {"type": "output_text", "text": SENTENCE * 46, "annotations": []}
    answer = {
        "type": "message",
        "id": f"msg_{os.urandom(12).hex()}",
        "role": "assistant",
        "content": [part],
    }
    items = {"input_items": [{"role": "user", "content": SENTENCE * 16}], "output_items": [answer]}
    wire.call(
        "chain.commit", scope=SCOPE, response_id=response_id, previous_response_id=after, **items
    )
    return response_id


def chain_of(wire, length):
    tip = None
    for _ in range(length):
        tip = turn(wire, tip)
    return tip


def resolving(wire, count):
    """A resolve of `count` references, which alternate between the items of two turns."""
    ids = [f"msg_{count}_{number}" for number in range(count)]
    for half in (ids[::2], ids[1::2]):
        response_id = wire.call("chain.reserve", scope=SCOPE)["response_id"]
        items = [{"id": item_id, "role": "assistant", "content": SENTENCE} for item_id in half]
        wire.call("chain.commit", scope=SCOPE, response_id=response_id, output_items=items)
    references = [{"type": "item_reference", "id": item_id} for item_id in ids]
    request = encode("chain.resolve", scope=SCOPE, request={"input": references})
    return lambda: wire.pipeline(request, 1)


def recording(wire, length):
    """One more event of a stream that has had `length`."""
    stream = {"scope": SCOPE, **wire.call("chain.reserve", scope=SCOPE)}
    delta = {"type": "response.output_text.delta", "output_index": 0, "delta": "tide "}
    wire.call("chain.record", **stream, input_items=[], events=[delta] * length)
    return lambda: wire.call("chain.record", **stream, events=[delta])


def growth(wire):
    """Each call at two sizes, the second ten times the first."""
    shallow, deep = chain_of(wire, 100), chain_of(wire, 1000)
    at_100 = {"100 deep": lambda: turn(wire, shallow)}
    compare("Reserve and commit 1,000 deep", lambda: turn(wire, deep), at_100, 10)
    of_200 = {"200, a tenth of the answer": resolving(wire, 200)}
    compare("Resolve 2,000 references", resolving(wire, 2000), of_200, 1)
    after_10_000 = {"after 10,000": recording(wire, 10_000)}
    compare("Record an event after 100,000", recording(wire, 100_000), after_10_000, 50)


def resending(scratch):
    """A client that sends its whole history with each of 200 turns."""
    items = history(400)
    with Wire("--state-dir", "resent") as wire:
        for count in range(1, len(items), 2):
            reserved = wire.call("chain.reserve", scope=SCOPE)
            sent = {"input_items": items[:count], "output_items": [items[count]]}
            wire.call("chain.commit", scope=SCOPE, **reserved, **sent)
    size, said = (scratch / "resent/chain.db").stat().st_size, len(json.dumps(items))
    measure = "On disk, 200 turns of 2 KB that each resend the history"
    row(measure, f"{size / 1000:.0f} KB", f"said: {said / 1000:.0f} KB", f"{size / said:.2f}")


def run(scratch):
    with Wire() as few, Wire("--state-dir", "many") as many:
        tip, far = chain_of(few, 64), [chain_of(many, 1000) for _ in range(10)][-1]
        chain_of(few, 36)
        among_few = {"among 100": lambda: turn(few, tip)}
        compare("Reserve and commit among 10,000", lambda: turn(many, far), among_few, 6)
        compare("Reserve and commit 4 KB", lambda: turn(few, tip), {"durable put": put(few)}, 30)
        request = encode("chain.materialize", scope=SCOPE, response_id=tip)
        text = msgspec.json.encode(few.pipeline(request, 1)[0]).decode()
        through_json = {"`json` reading and writing it": lambda: json.dumps(json.loads(text))}
        compare("Materialize 64 turns", lambda: few.pipeline(request, 1), through_json, 20)
        growth(few)
    size = sum(path.stat().st_size for path in (scratch / "many").iterdir())
    row("On disk, for each 4 KB turn of chains 1,000 deep", f"{size / 10_096 / 1000:.1f} KB")
    resending(scratch)
