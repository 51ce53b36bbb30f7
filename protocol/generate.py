"""Writes openrpc.json, the TypeScript types, and the manual's pages of methods and errors.

Run it after a method, an error or a reply's wording changes.
"""

import json
from pathlib import Path

import msgspec

from generate_manual import manual_for
from generate_typescript import typescript_for
from lifeloop.routing import all_routes
from lifeloop.version import __version__
from lifeloop_protocol.openrpc import describe_methods
from method_examples import run_examples

REPOSITORY = Path(__file__).resolve().parents[1]


def generated_files() -> dict[Path, str]:
    methods = [route.method for route in all_routes()]
    document = json.loads(msgspec.json.encode(describe_methods(methods, __version__)))
    pages = manual_for(document, run_examples())
    return {
        REPOSITORY / "protocol/openrpc.json": json.dumps(document, indent=1) + "\n",
        REPOSITORY / "protocol/typescript/src/methods.ts": typescript_for(document),
        **{REPOSITORY / "docs/reference" / path: text for path, text in pages.items()},
    }


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8")
