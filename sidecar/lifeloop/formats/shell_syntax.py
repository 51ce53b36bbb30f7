"""A shell command line as a small tree, read with tree-sitter's Bash grammar.

Two lines that differ only in spacing, quoting or comments give equal trees.
"""

from collections.abc import Iterator
from functools import cache

import tree_sitter_bash
from msgspec import Struct
from msgspec.structs import replace
from tree_sitter import Language, Node, Parser

from lifeloop.formats.shell_words import source_of, tokens_of, word_of

MAX_SCRIPT_BYTES = 2**20

_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_SEQUENCES = ("list", "pipeline", "negated_command", "redirected_statement")
_ASSIGNMENTS = ("variable_assignment", "variable_assignments")
_SIMPLE = ("command", "declaration_command", "unset_command", *_ASSIGNMENTS)
_SEPARATORS = (";", "&", "\n")
_OPERATORS = ("&&", "||", "|", "|&", "!")


class Simple(Struct, frozen=True):
    """One program with its arguments, or only assignments."""

    words: tuple[str, ...]
    assignments: tuple[str, ...] = ()
    # Those to and from files. One between streams, or with /dev/null, is left out.
    redirects: tuple[str, ...] = ()
    # The commands inside its `$(...)`.
    inner: "tuple[Simple, ...]" = ()


class Group(Struct, frozen=True):
    """`( ... )` or `{ ...; }`."""

    script: "Script"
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
    is_negated: bool


class Link(Struct, frozen=True):
    # `&&` or `||`. The first link of a statement counts as `&&`.
    operator: str
    pipeline: Pipeline


class Statement(Struct, frozen=True):
    links: tuple[Link, ...]
    in_background: bool = False


Script = tuple[Statement, ...]


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def parse_script(text: str) -> Script | None:
    """The tree, or None if the text is not Bash, or is too large or too deeply nested."""
    encoded = text.encode(errors="replace")
    if len(encoded) > MAX_SCRIPT_BYTES or b"\0" in encoded:
        return None
    root = Parser(_bash()).parse(encoded).root_node
    try:
        return None if root.has_error else _script(root)
    except RecursionError:
        return None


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
    links: list[Link] = []
    commands: list[Command] = []
    operator, is_negated = "&&", False
    for piece in _in_order(node):
        if piece.type in ("&&", "||"):
            links.append(Link(operator, Pipeline(tuple(commands), is_negated)))
            commands, operator, is_negated = [], piece.type, False
        elif piece.type == "!":
            is_negated = True
        elif piece.type in _REDIRECTS:
            redirected = commands.pop() if commands else Simple(())
            commands.append(_with_redirect(redirected, piece))
        elif piece.is_named and piece.type != "comment":
            commands.append(_command(piece))
    return Statement((*links, Link(operator, Pipeline(tuple(commands), is_negated))))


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
    if node.type == "subshell" or (
        node.type == "compound_statement" and node.children[0].type == "{"
    ):
        return Group(_script(node), is_subshell=node.type == "subshell")
    if node.type not in _SIMPLE:
        tokens = tuple(token for token in tokens_of(node) if token not in _SEPARATORS)
        return Compound(node.type, tokens, _commands_below(node))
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
            assignments.append(word_of(child))
        else:
            words.append(word_of(child))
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
        return replace(command, words=(*command.words, *map(word_of, arguments)))
    return command


def _redirect(node: Node) -> tuple[str, ...]:
    if node.type != "file_redirect":
        texts = [child for child in node.children if child.type == "heredoc_body"] or [node]
        return (f"<< {source_of(texts[0])}",)
    targets = [word_of(child) for child in node.children_by_field_name("destination")]
    operator = next(child.type for child in node.children if not child.is_named)
    if not targets or targets[0] == "/dev/null" or operator in (">&", "<&"):
        return ()
    return (f"{operator} {targets[0]}",)
