"""One spelling for each parameter type: the one in Paddle's headers and in the spec model."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache

from phi_codegen.spec import Role
from phi_codegen.spec.types import TENSOR_CLASSES

# Inputs and outputs that the YAML has no word for, and so calls Tensor or Tensor[].
OTHER_TENSOR_CLASSES = frozenset(
    {"TensorArray", "TensorBase", "ExtendedTensor", "Strings", "Vocab", "FeedList"}
)
_TENSOR_CLASSES = OTHER_TENSOR_CLASSES | set(TENSOR_CLASSES.values())
PHI_NAMES = _TENSOR_CLASSES | {"Scalar", "IntArray", "DataType", "DataLayout", "Place"}
_BUILT_IN = re.compile(
    r"const|bool|char|short|int|long|unsigned|float|double|u?int\d+_t|size_t|b?float16"
)
_QUALIFIED = {"vector": "std::vector", "string": "std::string", "optional": "paddle::optional"}
_SYNONYMS = (
    (re.compile(r"\bunsigned (?:long )*long(?: int)?\b|\bsize_t\b"), "uint64_t"),
    (re.compile(r"\bunsigned(?: int)?\b(?! \w)"), "uint32_t"),
    (re.compile(r"\b(?:signed )?(?:long )*long(?: int)?\b(?! double)"), "int64_t"),
    (re.compile(r"\bint32_t\b|\bsigned(?: int)?\b(?! \w)"), "int"),
    (re.compile(r"\bPD_(DataType|DataLayout)\b"), r"\1"),
    (re.compile(r"\bScalarArray\b"), "IntArray"),
)
_NAMESPACES = re.compile(r"(?:::\s*)?(?:\b\w+\s*::\s*)+|(?<![\w>])::")
_WORD = re.compile(r"[A-Za-z_]\w*")
_EAST_CONST = re.compile(r"(^|<)(?!const\b)(\w+(?:<[^<>]*(?:<[^<>]*>[^<>]*)?>)?) const\b")
_MAX_ALIAS_DEPTH = 8
_MAX_TYPE_LENGTH = 1000


def canonical_type(spelling: str, find_alias: Callable[[str], str | None] | None = None) -> str:
    """`phi::DenseTensor const &` gives `const DenseTensor&`, and `const int32_t` gives `int`."""
    plain = _respell(spelling)
    if find_alias is None or unknown_name(plain) is None:
        return plain

    def resolve(word: re.Match[str]) -> str:
        alias = None if _is_known(word[0]) else find_alias(word[0])
        return word[0] if alias is None else _unqualified(alias)

    text = _unqualified(spelling)
    for _ in range(_MAX_ALIAS_DEPTH):
        text, before = _WORD.sub(resolve, text), text
        if text == before or len(text) > _MAX_TYPE_LENGTH:
            break
    return _respell(text)


def _unqualified(spelling: str) -> str:
    # std::optional is laid out unlike Paddle's, so it must not pass for it.
    return _NAMESPACES.sub("", re.sub(r"\bstd\s*::\s*optional\b", "std_optional", spelling))


@cache
def _respell(spelling: str) -> str:
    text = _unqualified(spelling)
    text = re.sub(r" ?([<>&*,]) ?", r"\1", " ".join(text.split()))
    text = re.sub(r"\*const\b", "*", text).replace(">const", "> const")
    for pattern, name in _SYNONYMS:
        text = pattern.sub(name, text)
    text = _EAST_CONST.sub(r"\1const \2", _EAST_CONST.sub(r"\1const \2", text))
    if not text.endswith(("&", "*")) or text == "const Place&":  # Paddle takes a Place both ways.
        text = text.removeprefix("const ").removesuffix("&")
    return _WORD.sub(lambda word: _QUALIFIED.get(word[0], word[0]), text).replace(
        "std_optional", "std::optional"
    )


@cache
def _is_known(word: str) -> bool:
    return (
        word in PHI_NAMES
        or word in _QUALIFIED
        or word in ("std", "paddle")
        or bool(_BUILT_IN.fullmatch(word))
    )


@cache
def unknown_name(canonical: str) -> str | None:
    """A name in the type that is not Paddle's or the language's: an alias that was not found."""
    return next((word for word in _WORD.findall(canonical) if not _is_known(word)), None)


@cache
def role_of(canonical: str) -> Role:
    if _TENSOR_CLASSES.isdisjoint(_WORD.findall(canonical)):
        return Role.ATTRIBUTE
    return Role.OUTPUT if "*" in canonical and "const" not in canonical else Role.INPUT


@cache
def with_namespace(canonical: str, prefix: str) -> str:
    """`const DenseTensor&` with the prefix `phi::` gives `const phi::DenseTensor&`."""
    return _WORD.sub(lambda word: prefix * (word[0] in PHI_NAMES) + word[0], canonical)
