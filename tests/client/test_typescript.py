"""The TypeScript client as its user gets it: packed, and installed in a project of their own."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from lifeloop.version import __version__
from support.goals import Goal
from support.needs import REPOSITORY, need, program

PACKAGE = REPOSITORY / "protocol/typescript"
TOOLS = PACKAGE / "node_modules"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=170, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder in which npm has installed the packed client, and its dependency, offline."""
    program("npm")
    need(TOOLS.is_dir(), "its tools: run `npm install --prefix protocol/typescript`")
    scratch = tmp_path_factory.mktemp("typescript")
    source = shutil.copytree(
        PACKAGE, scratch / "source", ignore=shutil.ignore_patterns("node_modules", "dist")
    )
    (source / "node_modules").symlink_to(TOOLS)
    project = scratch / "project"
    project.mkdir()
    (project / "package.json").write_text("{}")
    options = {"cwd": project, "env": {"PATH": os.environ["PATH"], "HOME": str(scratch)}}
    run("npm", "pack", source, **options)
    for name in json.loads((PACKAGE / "package.json").read_text())["dependencies"]:
        run("npm", "pack", "--ignore-scripts", TOOLS / name, **options)
    run("npm", "install", "--offline", "--no-audit", *project.glob("*.tgz"), **options)
    (project / "node_modules/@types").symlink_to(TOOLS / "@types")
    shutil.copytree(PACKAGE / "test", project / "test")
    return project


@pytest.mark.parametrize("name", sorted(path.name for path in PACKAGE.glob("test/*.test.mjs")))
def test_the_packages_own_tests_pass_against_the_real_sidecar(installed, name):
    program("strace")
    report = run("node", "--test", "--test-reporter=tap", installed / "test" / name)
    assert re.search(r"^# pass [1-9]", report, re.MULTILINE)


def test_a_wrong_method_or_field_does_not_compile(installed):
    compile_tests = [TOOLS / ".bin/tsc", "--project", installed / "test"]
    run(*compile_tests)
    types = installed / "test/types.mts"
    text = types.read_text()
    types.write_text(text.replace("@ts-expect-error", "expected"))
    shown = subprocess.run(compile_tests, capture_output=True, text=True, timeout=60).stdout
    types.write_text(text)
    assert shown.count("error TS") == text.count("@ts-expect-error")


def test_the_manuals_example_compiles_and_runs_as_shown(installed, local):
    goal = Goal(local)
    goal("goal.create", objective="Ship")
    goal("agent.register", agent_id="ada")
    goal.add("Parse")
    page = (REPOSITORY / "docs/guides/typescript.md").read_text()
    example, shown = re.findall(r"^```(?:ts|text)\n(.*?)^```$", page, re.DOTALL | re.MULTILINE)
    (installed / "example.mts").write_text(example)
    flags = ["--strict", "--module", "nodenext", "--types", "node"]
    run(TOOLS / ".bin/tsc", *flags, "example.mts", cwd=installed)
    assert run("node", installed / "example.mjs") == shown


def test_the_editor_example_runs(installed):
    example = Path(shutil.copy(REPOSITORY / "docs/examples/vscode.js", installed))
    assert run("node", example).splitlines() == ["half a thought", "not_found"]


@pytest.mark.parametrize(("form", "suffix"), [("esm", "mjs"), ("cjs", "cjs")])
def test_it_works_bundled_as_an_extension_is(installed, project, form, suffix):
    source = 'import { Client } from "lifeloop-sidecar"; new Client().list("t").then(console.log);'
    flags = ["--bundle", "--platform=node", f"--format={form}"]
    bundle = project / f"bundle.{suffix}"
    bundle.write_text(run(TOOLS / ".bin/esbuild", *flags, input=source, cwd=installed))
    assert run("node", bundle) == "{ thread: 't', keys: [] }\n"


def test_the_package_has_the_sidecars_version():
    assert json.loads((PACKAGE / "package.json").read_text())["version"] == __version__
