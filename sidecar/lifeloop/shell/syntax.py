"""A shell command line as a small tree, read with tree-sitter's Bash grammar.

Two lines that differ only in spacing, quoting or comments give equal trees.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from lifeloop.shell.programs import EXPANDS

if TYPE_CHECKING:
    from tree_sitter import Node

_MAX_SCRIPT_BYTES = 2**20

_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_SEQUENCES = ("list", "pipeline", "negated_command", "redirected_statement")
_ASSIGNMENTS = ("variable_assignment", "variable_assignments")
_SIMPLE = ("command", "declaration_command", "unset_command", *_ASSIGNMENTS)
_SEPARATORS = (";", "&", "\n")
_OPERATORS = ("&&", "||", "|", "|&", "!")
_UNQUOTED_SPECIAL = re.compile(r"\\(.)|([*?{]|^~)", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\([$`"\\])|\\\n')
# The grammar takes these for blank space, which to Bash they are not: a control character, an
# escaped space that begins a word, and a line break that is escaped inside a word.
_DOUBTFUL = rb"[\r\v\f]|(?<!\S)\\[ \t]|[^\s|&;(]\\\n[^\s|&;)]"
_PLAIN = ("word", "number", "variable_name", "test_operator", "extglob_pattern", "regex")


class Simple(Struct, frozen=True):
    """One program with its arguments, or only assignments."""

    words: tuple[str, ...]
    assignments: tuple[str, ...] = ()
    # Those to and from files. One between streams, or with /dev/null, is left out.
    redirects: tuple[str, ...] = ()
    # The commands inside its `$(...)`.
    inner: tuple[Simple, ...] = ()


class Group(Struct, frozen=True):
    """`( ... )` or `{ ...; }`."""

    script: Script
    is_subshell: bool
    redirects: tuple[str, ...] = ()


class Compound(Struct, frozen=True):
    """A loop, a condition, a function or a test: anything whose flow we do not follow."""

    kind: str
    tokens: tuple[str, ...]
    inner: tuple[Simple, ...]
    redirects: tuple[str, ...] = ()


Command = Simple | Group | Compound


class Pipeline(Struct, frozen=True):
    commands: tuple[Command, ...]
    is_negated: bool = False
    # Whether it follows `||`, and so runs only after a failure.
    is_fallback: bool = False


class Statement(Struct, frozen=True):
    """Pipelines joined by `&&` and `||`."""

    pipelines: tuple[Pipeline, ...]
    in_background: bool = False


Script = tuple[Statement, ...]


@cache
def _grammar() -> Any:
    """Only the grammar's extension is loaded. Its package would add a quarter to a hook's time."""
    package = find_spec("tree_sitter_bash")
    binding = package and PathFinder.find_spec("_binding", package.submodule_search_locations)
    assert binding, "tree-sitter-bash is not installed"
    return module_from_spec(binding).language()


def parse_script(text: str, *, roughly: bool = False) -> Script | None:
    """The tree, or None if the text is not Bash, or is too large or too deeply nested.

    With `roughly`, a text with errors gives the commands that can be made out, in no known flow.
    """
    import tree_sitter  # Most hooks and commands parse nothing.

    encoded = text.encode(errors="replace")
    if len(encoded) > _MAX_SCRIPT_BYTES or b"\0" in encoded:
        return None
    root = tree_sitter.Parser(tree_sitter.Language(_grammar())).parse(encoded).root_node
    with suppress(RecursionError):
        if not (root.has_error or _may_mislead(root, encoded)):
            return _script(root)
        if roughly:
            unknown = Compound("error", (), _commands_below(root))
            return (Statement((Pipeline((unknown,)),)),)
    return None


def _may_mislead(root: Node, script: bytes) -> bool:
    """Whether Bash may read the script otherwise than the grammar has."""
    if b"<<" not in script and not re.search(_DOUBTFUL, script):
        return False
    bare, nodes = bytearray(script), [root]
    while nodes:
        node = nodes.pop()
        if node.type == "heredoc_redirect" and not _ends_as_in_bash(node, script):
            return True
        if node.type in ("raw_string", "string_content", "heredoc_body"):
            bare[node.start_byte : node.end_byte] = b"'" * (node.end_byte - node.start_byte)
        else:
            nodes += node.children
    return bool(re.search(_DOUBTFUL, bare))


def _ends_as_in_bash(heredoc: Node, script: bytes) -> bool:
    """Bash ends it at the first line that is just the delimiter, after tabs only for `<<-`."""
    parts = {child.type: child for child in heredoc.children}
    if not {"heredoc_start", "heredoc_end"} <= parts.keys():
        return False
    delimiter = re.sub(rb"[\"'\\]", b"", parts["heredoc_start"].text or b"")
    line = (rb"\n\t*" if "<<-" in parts else rb"\n") + re.escape(delimiter)
    end = re.compile(line + rb"(?=\n|\Z)").search(script, parts["heredoc_start"].end_byte)
    return end is not None and end.end() == parts["heredoc_end"].end_byte


def _script(node: Node) -> Script:
    statements: list[Statement] = []
    for child in node.children:
        if child.type == "&":
            statements[-1] = replace(statements[-1], in_background=True)
        elif child.is_named and child.type != "comment":
            statements.append(_statement(child))
    return tuple(statements)


def _statement(node: Node) -> Statement:
    """Regroups a statement by the shell's own precedence.

    The grammar's nesting cannot be trusted here: it reads `a && b 2>&1 | c` as `(a && b) | c`.
    """
    pipelines: list[Pipeline] = []
    commands: list[Command] = []
    is_negated = is_fallback = False
    for piece in _in_order(node):
        if piece.type in ("&&", "||"):
            pipelines.append(Pipeline(tuple(commands), is_negated, is_fallback))
            commands, is_negated, is_fallback = [], False, piece.type == "||"
        elif piece.type == "!":
            is_negated = True
        elif piece.type in _REDIRECTS:
            redirected = commands.pop() if commands else Simple(())
            commands.append(_with_redirect(redirected, piece))
        elif piece.is_named and piece.type != "comment":
            commands.append(_command(piece))
    return Statement((*pipelines, Pipeline(tuple(commands), is_negated, is_fallback)))


def _in_order(node: Node) -> Iterator[Node]:
    """A statement's commands, operators and redirects, as they stand in the text."""
    if node.type in _SEQUENCES:
        for child in node.children:
            yield from _in_order(child)
        return
    yield node
    if node.type == "heredoc_redirect":  # The grammar puts the rest of the line inside it.
        has_operator = False
        for child in node.children:
            has_operator |= child.type in (*_OPERATORS, "pipeline")
            if has_operator and not child.type.startswith("heredoc_"):
                yield from _in_order(child)


def _command(node: Node) -> Command:
    is_braced = node.type == "compound_statement" and node.children[0].type == "{"
    if is_braced or node.type == "subshell":
        return Group(_script(node), is_subshell=node.type == "subshell")
    if node.type not in _SIMPLE:
        return Compound(node.type, tuple(_tokens_of(node)), _commands_below(node))
    if [child.type for child in node.children] == ["command_name", "subshell"]:  # `time (...)`
        return _command(node.children[1])
    return _simple(node)


def _simple(node: Node) -> Simple:
    command = Simple((), inner=_commands_below(node))
    words: list[str] = []
    assignments: list[str] = []
    for child in [node] if node.type == "variable_assignment" else node.children:
        if child.type in _REDIRECTS:
            command = replace(command, redirects=command.redirects + _redirect(child))
        elif child.type == "variable_assignment" and not words:
            assignments.append(_word_of(child))
        else:
            words.append(_word_of(child))
    return replace(command, words=tuple(words), assignments=tuple(assignments))


def _commands_below(node: Node) -> tuple[Simple, ...]:
    found: list[Simple] = []
    for child in node.named_children:
        if child.type in ("command", "declaration_command"):
            found.append(_simple(child))
        else:
            found += _commands_below(child)
    return tuple(found)


def _with_redirect(command: Command, node: Node) -> Command:
    command = replace(command, redirects=command.redirects + _redirect(node))
    # In `make > log test`, the grammar takes `test` for a second destination.
    arguments = node.children_by_field_name("destination")[1:]
    arguments += node.children_by_field_name("argument")
    if isinstance(command, Simple):
        return replace(command, words=(*command.words, *map(_word_of, arguments)))
    return command


def _redirect(node: Node) -> tuple[str, ...]:
    if node.type != "file_redirect":
        texts = [child for child in node.children if child.type == "heredoc_body"] or [node]
        return (f"<< {_source_of(texts[0])}",)
    targets = [_word_of(child) for child in node.children_by_field_name("destination")]
    operator = next(child.type for child in node.children if not child.is_named)
    if not targets or targets[0] == "/dev/null" or operator in (">&", "<&"):
        return ()
    return (f"{operator} {targets[0]}",)


def _source_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _word_of(node: Node) -> str:
    """A word in a form that is the same however it was quoted."""
    text = _source_of(node)
    if node.type in ("command_name", "concatenation", "variable_assignment"):
        return "".join(map(_word_of, node.children))
    if node.type == "raw_string":
        return text[1:-1]
    if node.type == "string" and all(each.type == "string_content" for each in node.named_children):
        return _ESCAPE_IN_QUOTES.sub(r"\1", text[1:-1])
    if node.type in _PLAIN or not node.is_named:
        return _UNQUOTED_SPECIAL.sub(lambda found: found[1] or EXPANDS + found[2], text)
    return EXPANDS + text


def _tokens_of(node: Node) -> list[str]:
    """Every word and operator below a node, in order, without comments and separators."""
    if node.type in ("comment", *_SEPARATORS):
        return []
    if not node.children or node.type in ("string", "concatenation", "heredoc_body"):
        return [_word_of(node)]
    return [token for child in node.children for token in _tokens_of(child)]
