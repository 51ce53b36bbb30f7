"""The TypeScript client's types and its table of methods, from the OpenRPC document."""

import json
import textwrap
from collections.abc import Iterator
from typing import Any

Schema = dict[str, Any]

_HEADING = "// Generated from openrpc.json by protocol/generate.py. Do not edit.\n"
_SCALARS = {"integer": "number", "number": "number", "boolean": "boolean", "null": "null"}
_HELPERS = """export type MethodName = keyof Methods;
export type Params<Name extends MethodName> = Methods[Name]["params"];
export type Result<Name extends MethodName> = Methods[Name]["result"];
"""


def _target(reference: Schema) -> str:
    return str(reference["$ref"]).rpartition("/")[2]


def _type(schema: Schema, is_param: bool = False) -> str:
    if "$ref" in schema:
        return _target(schema)
    if "anyOf" in schema:
        return " | ".join(_type(member, is_param) for member in schema["anyOf"])
    if "enum" in schema:
        return " | ".join(map(json.dumps, schema["enum"]))
    match schema.get("type"):
        case "string":
            return "Uint8Array" if "contentEncoding" in schema else "string"
        case "array":
            item = _type(schema.get("items", {}))
            array = f"({item})[]" if " | " in item else f"{item}[]"
            return f"readonly {array}" if is_param else array
        case "object":
            return f"Record<string, {_type(schema.get('additionalProperties', {}))}>"
        case None:
            return "unknown"
        case scalar:
            return _SCALARS[scalar]


def _comment(text: str, indent: str = "") -> str:
    lines = textwrap.wrap(" ".join(text.replace("*/", "*\\/").split()), 93 - len(indent))
    if len(lines) < 2:
        return "".join(f"{indent}/** {line} */\n" for line in lines)
    return f"{indent}/**\n" + "".join(f"{indent} * {line}\n" for line in lines) + f"{indent} */\n"


def _members(struct: Schema, indent: str = "  ") -> str:
    """A struct's fields between braces. One without any accepts no field at all."""
    text = ""
    is_params = struct.get("additionalProperties") is False
    for name, field in struct.get("properties", {}).items():
        is_required = name in struct.get("required", ())
        about = field.get("description", "").replace(", in base64", "")
        if not is_required and field.get("default") not in (None, "", [], {}):
            about += f" Default: `{json.dumps(field['default'])}`."
        text += _comment(about, indent)
        text += f"{indent}{name}{'' if is_required else '?'}: {_type(field, is_params)};\n"
    return "{\n" + (text or f"{indent}[field: string]: never;\n") + indent[2:] + "}"


def _interface(name: str, struct: Schema) -> str:
    return f"{_comment(struct.get('description', ''))}export interface {name} {_members(struct)}\n"


def _params_name(method: Schema) -> str:
    return str(method["name"]).title().replace(".", "").replace("_", "") + "Params"


def _params_struct(method: Schema) -> Schema:
    return {
        "description": f"The params of `{method['name']}`.",
        "properties": {
            param["name"]: param["schema"] | {"description": param["description"]}
            for param in method["params"]
        },
        "additionalProperties": False,
        "required": [param["name"] for param in method["params"] if param["required"]],
    }


def _union(names: list[str], indent: str) -> str:
    return "".join(f"\n{indent}| {json.dumps(name)}" for name in names) or " never"


def _signature(method: Schema, refusals: list[str]) -> str:
    own = [name for name in map(_target, method["errors"]) if name in refusals]
    return (
        f"{_comment(method['description'], '  ')}  {json.dumps(method['name'])}: {{\n"
        f"    params: {_params_name(method)};\n"
        f"    result: {_type(method['result']['schema'])};\n"
        f"    refusal:{_union(own, '      ')};\n"
        "  };\n"
    )


def _paths_to_bytes(schema: Schema, structs: Schema) -> Iterator[list[str]]:
    """The names that lead to each base64 field."""
    if "contentEncoding" in schema:
        yield []
    if "$ref" in schema:
        yield from _paths_to_bytes(structs[_target(schema)], structs)
    for inner in [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])]:
        yield from _paths_to_bytes(inner, structs)
    for name, field in schema.get("properties", {}).items():
        yield from ([name, *path] for path in _paths_to_bytes(field, structs))


def _row(method: Schema, structs: Schema) -> str:
    facts = {
        "isRead": method["x-effect"] == "read",
        "paramsBytes": list(_paths_to_bytes(_params_struct(method), structs)),
        "resultBytes": list(_paths_to_bytes(method["result"]["schema"], structs)),
    }
    shown = [f"{name}: {json.dumps(fact)}" for name, fact in facts.items() if fact != []]
    return f"  {json.dumps(method['name'])}: {{ {', '.join(shown)} }},\n"


def typescript_for(document: Schema) -> str:
    """The text of `protocol/typescript/src/methods.ts`."""
    methods, structs = document["methods"], document["components"]["schemas"]
    details = document["components"]["x-errors"]
    errors = {
        name: error | details[name] for name, error in document["components"]["errors"].items()
    }
    refusals = [name for name, error in errors.items() if error["x-kind"] == "refusal"]
    error_fields = "".join(
        f"{_comment(error['message'], '  ')}  {name}: {_members(error['x-fields'], '    ')};\n"
        for name, error in errors.items()
    )
    signatures = "".join(_signature(method, refusals) for method in methods)
    rows = "".join(_row(method, structs) for method in methods)
    return "\n".join(
        [
            _HEADING,
            f"/** Each method's params, result and refusals. */\n"
            f"export interface Methods {{\n{signatures}}}\n",
            _HELPERS,
            f"/** What each error's envelope holds besides its name. */\n"
            f"export interface ErrorFields {{\n{error_fields}}}\n",
            f"export type RefusalName ={_union(refusals, '  ')};\n",
            *(_interface(_params_name(method), _params_struct(method)) for method in methods),
            *(_interface(name, struct) for name, struct in sorted(structs.items())),
            "/** @internal Whether each method is safe to repeat, and where its bytes are. */\n"
            "export const METHODS: Record<\n  MethodName,\n"
            "  { isRead: boolean; paramsBytes?: string[][]; resultBytes?: string[][] }\n"
            f"> = {{\n{rows}}};\n",
        ]
    )
