"""Types for annotations. Nothing imports this at run time."""

from typing import Any, Protocol

from numpy.typing import ArrayLike


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> tuple[Any, int]: ...


TensorLike = ArrayLike | SupportsDLPack
