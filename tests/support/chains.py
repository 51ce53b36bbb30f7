import random

SCOPE = {"tenant_id": "t", "principal_id": "p"}
NOT_FOUND = "previous_response_not_found"


def said(text):
    return {"role": "user", "content": text}


def history(count, seed=1):
    """Items of 1 KB, with ids, no two alike."""
    text = random.Random(seed).randbytes
    return [said(text(500).hex()) | {"id": f"msg_{number}"} for number in range(count)]


def talk(chains, items, as_sent=list, **fields):
    """Stores every second item as a turn's answer to all that came before. Gives the ids."""
    return [
        chains.turn(input_items=as_sent(items[:at]), output_items=[items[at]], **fields)
        for at in range(1, len(items), 2)
    ]


class Chains:
    """Calls `chain` methods in one scope."""

    def __init__(self, door, scope=SCOPE):
        self.door, self.scope = door, scope

    def __call__(self, method, response_id=None, /, **params):
        return self.door.call(f"chain.{method}", **self._params(response_id, params))

    def refusal(self, method, response_id=None, /, **params):
        return self.door.refusal(f"chain.{method}", **self._params(response_id, params))["error"]

    def _params(self, response_id, params):
        named = {} if response_id is None else {"response_id": response_id}
        return {"scope": self.scope, **named, **params}

    def reserve(self, **policy):
        return self("reserve", policy=policy)["response_id"]

    def turn(self, *texts, after=None, policy=None, **fields):
        """Stores a turn whose input is the first text, and whose output is the rest."""
        response_id = self.reserve(**policy or {})
        items = {"input_items": [*map(said, texts[:1])], "output_items": [*map(said, texts[1:])]}
        self("commit", response_id, previous_response_id=after, **items | fields)
        return response_id

    def texts(self, response_id, **params):
        return [item["content"] for item in self("materialize", response_id, **params)["items"]]
