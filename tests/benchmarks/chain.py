import json
import os

import msgspec

from benchmarks.continuation import put
from benchmarks.measure import Wire, compare, encode, row
from support.chains import SCOPE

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
    size = sum(path.stat().st_size for path in (scratch / "many").iterdir())
    row("On disk, for each 4 KB turn of chains 1,000 deep", f"{size / 10_096 / 1000:.1f} KB")
