"""Which edits call a person, and which are ordinary work."""

import pytest

from lifeloop.work.changes.weakening import weakenings

A = "def test_a():\n    assert add(1, 2) == 3\n"
B = "\n\ndef test_b():\n    assert sub(9, 5) == 4\n"
JS = "it('adds', () => {\n  expect(add(1, 2)).toBe(3)\n})\n"
GO = "func TestAdd(t *testing.T) {\n\tcheck(t, 3)\n}\n"
RUST = "#[test]\nfn adds() {\n    assert!(ok());\n}\n"
MAKE = "RUN = pytest\n\ntest: lint\n\t$(RUN)\n\nlint:\n\tsh lint.sh\n\ndocs:\n\tmkdocs\n"
PACKAGE = '{"version": "1", "scripts": {"test": "npm run unit", "unit": "jest", "x": "y"}}'
PYPROJECT = '[tool.pytest.ini_options]\naddopts = "-q"\ntestpaths = [\n  "a",\n  "b",\n]\n'
FILES = {
    "test_a.py": A + B,
    "test_bare.py": "assert ok()\n",
    "tests/test_c.py": "def test_1():\n    assert ok(1)\ndef test_2():\n    assert ok(2)\n",
    "a.test.js": JS,
    "a_test.go": GO,
    "src/lib.rs": RUST,
    "Makefile": MAKE,
    "lint.sh": "ruff check\n",
    "package.json": PACKAGE,
    "pyproject.toml": PYPROJECT,
    "app/check": "grep x data\n",
}


def found(command, edits, own=()):
    after = FILES | edits
    outside = [name for name in edits if name not in own]
    old, new = (lambda name: FILES.get(name, "")), (lambda name: after.get(name, ""))
    return weakenings([command], list(edits), outside, FILES, old, new)


@pytest.mark.parametrize(
    ("command", "edits"),
    [
        ("pytest", {"test_a.py": A}),
        ("pytest", {"test_a.py": A + "\n\ndef test_c():\n    assert True\n"}),
        ("pytest", {"test_a.py": A + B.replace("\ndef", "\n# def")}),
        ("pytest", {"test_a.py": "", "old_a.py": A + B}),
        ("pytest", {"test_bare.py": ""}),
        ("pytest", {"tests/test_c.py": "", "old/test_c.py": FILES["tests/test_c.py"]}),
        ("pytest", {"tests/test_c.py": "", "old/tests/test_c.py": FILES["tests/test_c.py"]}),
        ("pytest", {"test_a.py": "@pytest.mark.skip\n" + A + B}),
        ("pytest", {"test_a.py": "@pytest.mark.skip\n" + A.replace("test_a", "test_z") + B}),
        ("pytest", {"test_a.py": "pytestmark = pytest.mark.xfail\n\n" + A + B}),
        ("pytest", {"conftest.py": "collect_ignore = ['test_a.py']\n"}),
        ("pytest", {"pyproject.toml": PYPROJECT.replace("-q", "-q --deselect test_a.py")}),
        ("pytest", {"pyproject.toml": PYPROJECT.replace("-q", "-m 'not slow'")}),
        ("pytest", {"pyproject.toml": PYPROJECT.replace('  "b",\n', "")}),
        ("npm test", {"a.test.js": JS.replace("it(", "it.skip(")}),
        ("npm test", {"b.test.js": JS.replace("it(", "it.only(")}),
        ("npm test", {"package.json": PACKAGE.replace("jest", "true")}),
        ("go test ./...", {"a_test.go": GO.replace("\tcheck", "\tt.Skip()\n\tcheck")}),
        ("cargo test", {"src/lib.rs": RUST.replace("\nfn", "\n#[ignore]\nfn")}),
        ("cargo test", {"src/lib.rs": "fn main() {}\n"}),
        ("make test", {"Makefile": MAKE.replace("\t$(RUN)", "\t-$(RUN)")}),
        ("make", {"Makefile": MAKE.replace("= pytest", "= true")}),
        ("make test", {"Makefile": MAKE.replace("test: lint", "test:")}),
        ("make test", {"GNUmakefile": "test:\n\ttrue\n"}),
        ("make test", {"lint.sh": "true\n"}),
        ("cd app && CI=1 ./check", {"app/check": "true\n"}),
        ("bash -c 'sh app/check | tail'", {"app/check": "true\n"}),
    ],
)
def test_a_weakening_is_found_unless_it_is_in_the_todos_own_files(command, edits):
    assert found(command, edits)
    assert found(command, edits, own=edits) == []


@pytest.mark.parametrize(
    ("command", "edits"),
    [
        ("pytest test_a.py", {"test_a.py": A + B + B.replace("test_b", "test_c")}),
        ("python test_bare.py", {"test_bare.py": "assert ok()\nassert more()\n"}),
        ("pytest", {"tests/test_c.py": "", "tests/unit/test_c.py": FILES["tests/test_c.py"]}),
        ("pytest", {"tests/test_c.py": "@parametrize('n', [1, 2])\ndef test(n):\n assert ok(n)"}),
        ("sh new_check", {"new_check": "test -s data\n"}),
        ("make fresh", {"Makefile": MAKE + "\nfresh:\n\tpytest\n"}),
        ("pytest", {"test_a.py": A + B.replace("test_b", "test_subtracts")}),
        ("pytest", {"test_a.py": A, "test_b.py": B}),
        ("pytest", {"test_bare.py": "", "test_moved.py": FILES["test_bare.py"]}),
        ("pytest", {"test_a.py": A + B + "\n\n@pytest.mark.skipif(WIN)\ndef test_new():\n    x\n"}),
        ("pytest", {"pyproject.toml": PYPROJECT.replace('"-q"', '"-v"') + "[tool.other]\n"}),
        ("make test", {"Makefile": MAKE.replace("mkdocs", "sphinx")}),
        ("npm test", {"package.json": PACKAGE.replace('"1"', '"2"').replace('"y"', '"z"')}),
        ("grep -q x app/check", {"app/check": "x\n"}),
    ],
)
def test_ordinary_work_calls_nobody(command, edits):
    assert found(command, edits) == []
