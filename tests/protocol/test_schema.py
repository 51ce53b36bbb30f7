import json
import re
import runpy
import subprocess

from lifeloop.cli.flags import flags_of
from lifeloop_protocol import chain
from lifeloop_protocol.errors import ERRORS
from support.needs import REPOSITORY, node_package


def test_the_generated_files_are_fresh(monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "protocol")
    generated = runpy.run_path(REPOSITORY / "protocol/generate.py")["generated_files"]()
    stale = [path.name for path, text in generated.items() if path.read_text("utf-8") != text]
    assert stale == [], "run `python protocol/generate.py`"


def test_the_reference_defines_each_type_once():
    text = "".join(page.read_text("utf-8") for page in REPOSITORY.glob("docs/reference/**/*.md"))
    types = json.loads((REPOSITORY / "protocol/openrpc.json").read_text())["components"]["schemas"]
    assert sorted(re.findall(r"(?m)^### Type (\w+)", text)) == sorted(types)


def test_discover_is_valid_openrpc_and_is_the_committed_document(sidecar):
    document = sidecar.call("rpc.discover")
    assert document == json.loads((REPOSITORY / "protocol/openrpc.json").read_text())
    validate = (
        "const document = JSON.parse(require('fs').readFileSync(0));"
        "console.log(require(process.argv[1]).validateOpenRPCDocument(document))"
    )
    command = ["node", "-e", validate, node_package("@open-rpc/schema-utils-js")]
    assert subprocess.check_output(command, input=json.dumps(document), text=True) == "true\n"


def test_every_method_and_param_is_described(local):
    methods = local.call("rpc.discover")["methods"]
    described = methods + [param for method in methods for param in method["params"]]
    assert [each["name"] for each in described if not each["description"]] == []


def test_every_struct_and_field_is_described(local):
    components = local.call("rpc.discover")["components"]
    structs = components["schemas"]
    errors = {name: error["x-fields"] for name, error in components["x-errors"].items()}
    fields = {
        f"{name}.{field}": schema
        for name, owner in [*structs.items(), *errors.items()]
        for field, schema in owner["properties"].items()
    }
    assert [name for name, each in (structs | fields).items() if not each.get("description")] == []


def test_a_described_field_of_a_json_only_param_is_no_flag():
    names = {flag.name for flag in flags_of(chain.COMMIT)}
    assert {"native_requirements", "native_references", "model"} <= names
    assert names & {"backend_id", "dialect", "id", "opaque"} == set()


def test_every_error_has_its_own_code_and_a_next_step():
    assert len({error.code for error in ERRORS.values()}) == len(ERRORS)
    assert all(error.next_step.endswith(".") for error in ERRORS.values())
