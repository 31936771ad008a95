"""Nests of dicts, lists and tuples, such as a network's parameters."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any


def map_tree(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same nest around function(leaf). None is an empty nest."""
    if isinstance(tree, dict):
        mapped = copy.copy(tree)
        for key, value in tree.items():
            mapped[key] = map_tree(function, value)
        return mapped
    if isinstance(tree, list | tuple):
        items = [map_tree(function, item) for item in tree]
        return getattr(tree, "_make", type(tree))(items)
    return None if tree is None else function(tree)


def leaves_of(tree: Any) -> list[Any]:
    leaves: list[Any] = []
    map_tree(leaves.append, tree)
    return leaves


def with_leaves(tree: Any, leaves: Iterable[Any]) -> Any:
    remaining = iter(leaves)
    return map_tree(lambda _: next(remaining), tree)


def leaves_like(model: Any, tree: Any) -> list[Any]:
    """What `tree` has where `model` has leaves. Raises LookupError if they are nested otherwise."""
    if isinstance(model, dict):
        if not isinstance(tree, dict) or tree.keys() != model.keys():
            raise LookupError(f"a dict with the keys {list(model)}")
        return [leaf for key in model for leaf in leaves_like(model[key], tree[key])]
    if isinstance(model, list | tuple):
        if not isinstance(tree, list | tuple) or len(tree) != len(model):
            raise LookupError(f"a list or tuple of {len(model)}")
        return [leaf for pair in zip(model, tree, strict=True) for leaf in leaves_like(*pair)]
    return [] if model is None else [tree]
