"""A format's dtypes, by what it calls them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

from phi_kernels.ir.steps import dtype_named

Key = TypeVar("Key")


class Dtypes(Mapping[Key, np.dtype[Any]]):
    """Each is made on request, since bfloat16 needs an import that can take most of a second."""

    def __init__(self, names: Mapping[Key, str]) -> None:
        self.names = names

    def __getitem__(self, key: Key) -> np.dtype[Any]:
        return dtype_named(self.names[key])

    def __iter__(self) -> Iterator[Key]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)
