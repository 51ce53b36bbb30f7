"""Finds what a later OpenRPC document removes or narrows."""

import math

_FLOORS, _CEILINGS = ("minimum", "minLength", "minItems"), ("maximum", "maxLength", "maxItems")


def breaks(old, new):
    methods = {method["name"]: method for method in new["methods"]}
    for method in old["methods"]:
        name, now = method["name"], methods.get(method["name"])
        if now is None:
            yield f"{name} is gone"
            continue
        sides = old["components"]["schemas"], new["components"]["schemas"]
        yield from _compare(_params(method), _params(now), sides, f"{name} params", True)
        yield from _compare(
            method["result"]["schema"], now["result"]["schema"], sides, f"{name} result", False
        )
    for name, error in old["components"]["errors"].items():
        if new["components"]["errors"].get(name, {}).get("code") != error["code"]:
            yield f"the error {name} is gone, or has another code"


def _params(method):
    return {
        "type": "object",
        "properties": {param["name"]: param["schema"] for param in method["params"]},
        "required": [param["name"] for param in method["params"] if param["required"]],
    }


def _by_type(schema, components):
    if "$ref" in schema:
        return _by_type(components[schema["$ref"].rpartition("/")[2]], components)
    if "anyOf" in schema:
        return {
            kind: each
            for part in schema["anyOf"]
            for kind, each in _by_type(part, components).items()
        }
    return {schema.get("type", "string" if "enum" in schema else "any"): schema}


def _compare(old, new, sides, where, is_param):
    """A param must accept all that it did. A result must keep its fields, and gain no new type."""
    before, after = _by_type(old, sides[0]), _by_type(new, sides[1])
    if is_param and old.get("default") != new.get("default") and "default" in old:
        yield f"{where} has another default"
    lost = before.keys() - after.keys() if is_param else after.keys() - before.keys()
    if lost and "any" not in (after if is_param else before):
        yield f"{where} changed type"
    for kind in before.keys() & after.keys():
        was, now = before[kind], after[kind]
        if "enum" in now and not set(was.get("enum", [None])) <= set(now["enum"]):
            yield f"{where} lost a value"
        if is_param and _is_tighter(was, now):
            yield f"{where} is narrower"
        required = set(was.get("required", ())), set(now.get("required", ()))
        for name in required[1] - required[0] if is_param else required[0] - required[1]:
            yield f"{where}.{name} is {'now' if is_param else 'no longer'} required"
        for name, member in was.get("properties", {}).items():
            if name in now.get("properties", {}):
                yield from _compare(
                    member, now["properties"][name], sides, f"{where}.{name}", is_param
                )
            else:
                yield f"{where}.{name} is gone"
        for inner in ("items", "additionalProperties"):
            if isinstance(was.get(inner), dict) and isinstance(now.get(inner), dict):
                yield from _compare(was[inner], now[inner], sides, f"{where}[]", is_param)


def _is_tighter(was, now):
    return (
        any(now.get(bound, -math.inf) > was.get(bound, -math.inf) for bound in _FLOORS)
        or any(now.get(bound, math.inf) < was.get(bound, math.inf) for bound in _CEILINGS)
        or now.get("pattern") not in (None, was.get("pattern"))
        or now.get("contentEncoding") != was.get("contentEncoding")
    )
