import json
import runpy
import subprocess

from lifeloop_protocol.errors import ERRORS
from support.needs import REPOSITORY, node_package


def test_the_generated_files_are_fresh(monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "protocol")
    generated = runpy.run_path(REPOSITORY / "protocol/generate.py")["generated_files"]()
    stale = [path.name for path, text in generated.items() if path.read_text() != text]
    assert stale == [], "run `python protocol/generate.py`"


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


def test_every_error_has_its_own_code_and_a_next_step():
    assert len({error.code for error in ERRORS.values()}) == len(ERRORS)
    assert all(error.next_step.endswith(".") for error in ERRORS.values())
