"""The method table as an OpenRPC document."""

from collections.abc import Sequence
from typing import Any

import msgspec

from lifeloop_protocol import errors
from lifeloop_protocol.method import Method, Result
from lifeloop_protocol.sidecar import OpenRpc

__all__: list[str] = []  # All of this is for Lifeloop's own use.

OPENRPC_VERSION = "1.3.2"
_SCHEMAS = "#/components/schemas/"
_ANY_METHOD_ERRORS: tuple[type[errors.LifeloopError], ...] = (
    errors.InvalidParams,
    errors.LimitExceeded,
    errors.StorageFailure,
)


def describe_methods(methods: Sequence[Method[Any, Any]], version: str) -> OpenRpc:
    structs = [struct for method in methods for struct in (method.params, method.result)]
    references, schemas = msgspec.json.schema_components(structs, ref_template=_SCHEMAS + "{name}")
    _require_what_is_always_sent(Result, schemas)
    described = [
        # Params are listed one by one in their method, so their struct need not be kept.
        _describe(method, schemas.pop(params["$ref"].removeprefix(_SCHEMAS)), result)
        for method, params, result in zip(methods, references[::2], references[1::2], strict=True)
    ]
    error_details, error_schemas = _detail_errors()
    return OpenRpc(
        openrpc=OPENRPC_VERSION,
        info={
            "title": "Lifeloop Sidecar",
            "version": version,
            "description": "Params go by name, and bytes are base64."
            ' An error\'s data is its envelope: {"error": NAME, ...}.',
        },
        methods=described,
        components={
            "schemas": schemas | error_schemas,
            "errors": {
                name: {"code": error.code, "message": error.next_step, "data": {"error": name}}
                for name, error in errors.ERRORS.items()
            },
            # Apart from the errors, since OpenRPC allows no extension inside an error object.
            "x-errors": error_details,
        },
    )


def _require_what_is_always_sent(result: type[Result], schemas: dict[str, Any]) -> None:
    """A result's field with a default is in every reply, unless its struct leaves defaults out."""
    schema = schemas.get(result.__name__)
    if (
        schema
        and result.__module__.startswith(__package__)
        and not result.__struct_config__.omit_defaults
    ):
        schema["required"] = list(schema["properties"])
    for subclass in result.__subclasses__():
        _require_what_is_always_sent(subclass, schemas)


def _detail_errors() -> tuple[dict[str, Any], dict[str, Any]]:
    """Each error's kind and fields by its name, and the schemas that those fields refer to."""
    from lifeloop_protocol._error_fields import FIELDS  # `sidecar.info` and help need none of it.

    shapes = [FIELDS[error] for error in errors.ERRORS.values()]
    _, schemas = msgspec.json.schema_components(shapes, ref_template=_SCHEMAS + "{name}")
    inlined = {shape: schemas.pop(shape.__name__) for shape in set(shapes)}
    details = {
        name: {
            "x-kind": _kind_of(error),
            "x-fields": {
                key: inlined[FIELDS[error]][key] for key in ("type", "properties", "required")
            },
        }
        for name, error in errors.ERRORS.items()
    }
    return details, schemas


def _kind_of(error: type[errors.LifeloopError]) -> str:
    if issubclass(error, errors.Refusal):
        return "refusal"
    return "bad_request" if issubclass(error, errors.BadRequest) else "failure"


def _describe(
    method: Method[Any, Any], params: dict[str, Any], result: dict[str, Any]
) -> dict[str, Any]:
    return {
        "name": method.name,
        "summary": method.summary,
        "description": method.description,
        "paramStructure": "by-name",
        "params": sorted(
            (
                {
                    "name": name,
                    "description": schema.pop("description", ""),
                    "required": name in params["required"],
                    "schema": schema,
                }
                for name, schema in params["properties"].items()
            ),
            key=lambda param: not param["required"],  # OpenRPC wants the required ones first.
        ),
        "result": {"name": "result", "schema": result},
        "errors": [
            {"$ref": f"#/components/errors/{error.name}"}
            for error in dict.fromkeys((*method.errors, *_ANY_METHOD_ERRORS))
        ],
        "x-effect": method.effect,
    }
