"""C++ text with its comments and literals blanked, so that brackets can be counted."""

from __future__ import annotations

import re

# As for g++, a backslash byte joins the next line even with blanks after it, and even if it is the
# second half of a character in GBK or Shift JIS.
_COMMENT_OR_LITERAL = re.compile(
    rb"""
      //(?:[^\n\\]+|\\[ \t]*\r?\n|\\)*+
    | /\*.*?(?:\*/|\Z)
    | "(?<=R")(?P<fence>[^\s()\\"]{0,16})\(.*?(?:\)(?P=fence)"|\Z)
    | "(?:[^"\\\n]+|\\\r\n|\\.)*+"
    | '(?<![0-9a-fA-F]')(?:[^'\\\n]|\\.){1,10}'
    """,
    re.DOTALL | re.VERBOSE,
)
_BLANK = bytes(byte if byte in b"\r\n" else ord(" ") for byte in range(256))
_BRACKET_OR_COMMA = re.compile(rb"[(),]")
_BRACKET = re.compile(rb"[(){}]")
_ITEM_MARK = re.compile(rb"[][(){},]")
_MASKED_LITERAL = re.compile(rb'" *"')
SPELLED_LITERAL = re.compile(rb'"0[0-9a-f]*"')
DIRECTIVE = re.compile(rb"^[ \t]*#(?:[^\n\\]+|\\[ \t]*\r?\n|\\)*+", re.MULTILINE)


def blank(text: bytes) -> bytes:
    """Spaces in place of everything but line breaks, so that offsets and lines stay."""
    return text.translate(_BLANK)


def mask(source: bytes) -> bytes:
    """Offsets stay. A literal keeps its quotes; line breaks in a comment go, as for a compiler."""

    def replace(match: re.Match[bytes]) -> bytes:
        text = match[0]
        if text.startswith(b"/"):
            return b" " * len(text)
        return text[:1] + b" " * (len(text) - 2) + text[-1:]

    masked = _COMMENT_OR_LITERAL.sub(replace, re.sub(rb"\r(?!\n)", b"\n", source))
    return b"  \n" + masked[3:] if masked.startswith(b"\xef\xbb\xbf") else masked


def spell(value: bytes) -> bytes:
    """A string literal in hexadecimal, so that it holds no bracket, comma, space or name."""
    return b'"0%b"' % value.hex().encode()


def literal_value(spelled: bytes) -> str:
    return bytes.fromhex(spelled[2:-1].decode()).decode(errors="replace")


def spell_literals(masked: bytes, source: bytes) -> bytes:
    """Puts the strings of `source` back into its masked text. Offsets do not stay."""
    return _MASKED_LITERAL.sub(
        lambda match: spell(source[match.start() + 1 : match.end() - 1]), masked
    )


def blank_directives(masked: bytes) -> bytes:
    return DIRECTIVE.sub(lambda match: blank(match[0]), masked) if b"#" in masked else masked


def split_call(masked: bytes, opening: int) -> tuple[list[bytes], int] | None:
    """The arguments in the parentheses that open at `opening`, and the offset after them."""
    arguments, depth, start = [], 0, opening + 1
    for match in _BRACKET_OR_COMMA.finditer(masked, opening):
        depth += (match[0] == b"(") - (match[0] == b")")
        if depth == 0 or (depth == 1 and match[0] == b","):
            arguments.append(masked[start : match.start()])
            start = match.end()
        if depth == 0:
            return arguments, start
    return None


def split_items(masked: bytes) -> list[bytes]:
    """The items of a list, given without its braces. It may end with a comma."""
    items, depth, start = [], 0, 0
    for match in _ITEM_MARK.finditer(masked):
        depth += (match[0] in b"([{") - (match[0] in b")]}")
        if depth == 0 and match[0] == b",":
            items.append(masked[start : match.start()].strip())
            start = match.end()
    return [*items, last] if (last := masked[start:].strip()) else items


def closing_bracket(masked: bytes, offset: int) -> int:
    """Where the parenthesis or brace that is open at `offset` closes, or else the text's end."""
    depth = 0
    for match in _BRACKET.finditer(masked, offset):
        depth += 1 if match[0] in b"({" else -1
        if depth < 0:
            return match.start()
    return len(masked)


def opening_bracket(masked: bytes, offset: int) -> int | None:
    """Where the parenthesis or brace that is open at `offset` opens."""
    depth = 0
    for match in _BRACKET.finditer(masked[:offset][::-1]):
        depth += 1 if match[0] in b")}" else -1
        if depth < 0:
            return offset - match.end()
    return None
