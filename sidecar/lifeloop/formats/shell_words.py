"""The words of a shell command, in a form that is the same however they were quoted."""

import re

from tree_sitter import Node

# Stands before whatever the shell would still expand, so that `*.py` differs from `'*.py'`.
# No real word can hold a NUL.
EXPANDS = "\0"

_UNQUOTED_SPECIAL = re.compile(r"\\(.)|([*?{]|^~)", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\([$`"\\])|\\\n')
_PLAIN = ("word", "number", "variable_name", "test_operator", "extglob_pattern", "regex")


def source_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def word_of(node: Node) -> str:
    text = source_of(node)
    if node.type in ("command_name", "concatenation", "variable_assignment"):
        return "".join(map(word_of, node.children))
    if node.type == "raw_string":
        return text[1:-1]
    if node.type == "string":
        return _in_double_quotes(node, text)
    if node.type in _PLAIN or not node.is_named:
        return _UNQUOTED_SPECIAL.sub(lambda found: found[1] or EXPANDS + found[2], text)
    return EXPANDS + text


def _in_double_quotes(node: Node, text: str) -> str:
    if any(child.type != "string_content" for child in node.named_children):
        return EXPANDS + text
    return _ESCAPE_IN_QUOTES.sub(r"\1", text[1:-1])


def tokens_of(node: Node) -> list[str]:
    """Every word and operator below a node, in order and without comments."""
    if node.type == "comment":
        return []
    if not node.children or node.type in ("string", "concatenation", "heredoc_body"):
        return [word_of(node)]
    return [token for child in node.children for token in tokens_of(child)]
