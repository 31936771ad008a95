"""Constants that all plans of a program share, and with them their packed forms."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phi_kernels import _native, _ops
from phi_kernels.ir.stored_arrays import SMALLEST_SPILLED

_LONGEST_LITERAL_KEY = 256  # bytes


class Constant:
    __slots__ = ("__weakref__", "_array", "_tensors", "dtype", "shape", "sources")

    def __init__(self, array: Any, sources: tuple[Constant, ...] = ()) -> None:
        self._array = _read_only(array)
        self.shape: tuple[int, ...] = self._array.shape
        self.dtype: np.dtype[Any] = self._array.dtype
        # Kept alive, so that the next plan finds this constant again by way of them.
        self.sources = sources
        self._tensors: dict[str, _native.Tensor] = {}

    @property
    def array(self) -> NDArray[Any]:
        """Row-major."""
        return self._array

    @property
    def nbytes(self) -> int:
        return self._array.nbytes

    def on(self, place: str) -> _native.Tensor:
        """The tensor that keeps the packed forms. On the host it shares the array's memory."""
        if place not in self._tensors:
            self._tensors[place] = _native.frozen(_native.Tensor(self.array).to(place))
            if place != "cpu":
                _native.evict(self.array)
        return self._tensors[place]


class Transposed(Constant):
    """A matrix that is copied only once it is read. A product can read its source instead, as a
    language model's last one does with the table of embeddings."""

    __slots__ = ("_is_copied",)

    def __init__(self, source: Constant) -> None:
        super().__init__(source.array, (source,))
        self.shape, self._is_copied = source.shape[::-1], False

    @property
    def array(self) -> NDArray[Any]:
        if not self._is_copied:
            copy = _ops.transpose(self.sources[0].array, [1, 0]).numpy()
            self._array, self._is_copied = _read_only(_like(copy, self.sources)), True
        return self._array

    @property
    def nbytes(self) -> int:
        return self._array.nbytes if self._is_copied else 0


def _read_only(array: Any) -> NDArray[Any]:
    view = np.asarray(array, order="C").view()
    view.flags.writeable = False
    return view


def fingerprint(array: NDArray[Any]) -> Hashable:
    """Equal for arrays of equal dtype, shape and bits."""
    data = array.tobytes()
    if len(data) > _LONGEST_LITERAL_KEY:
        import hashlib  # It loads OpenSSL, which most models do without.

        data = hashlib.sha256(data).digest()
    return array.dtype, array.shape, data


class ConstantPool:
    """Finds a constant again for as long as a plan uses it, so it is bounded as the plans are."""

    def __init__(self) -> None:
        self._known: weakref.WeakValueDictionary[Hashable, Constant] = weakref.WeakValueDictionary()

    def stored(self, array: NDArray[Any]) -> Constant:
        """For an array of the graph, which outlives the pool."""
        return self.derived(id(array), (), lambda: array)

    def literal(self, array: NDArray[Any]) -> Constant:
        return self.derived(fingerprint(array), (), array.copy)

    def transposed(self, matrix: Constant) -> Constant:
        return self._known.setdefault((Transposed, matrix), Transposed(matrix))

    def derived(
        self, recipe: Hashable, sources: Sequence[Constant], compute: Callable[[], Any]
    ) -> Constant:
        """What `compute` gives, which `recipe` and `sources` must determine."""
        key = recipe, tuple(sources)
        constant = self._known.get(key)
        if constant is None:
            constant = self._known[key] = Constant(_like(compute(), sources), key[1])
        return constant


def _like(result: Any, sources: Sequence[Constant]) -> NDArray[Any]:
    """Lets the spilled sources leave memory. A rearranged copy of one or all is spilled too."""
    array = np.asarray(result, order="C")
    large = (source.array for source in sources if source.array.nbytes >= SMALLEST_SPILLED)
    spilled_sizes = [each.size for each in large if _native.evict(each)]
    if spilled_sizes:
        spilled_sizes.append(sum(source.array.size for source in sources))
    if array.size not in spilled_sizes or _native.evict(array):
        return array
    copy = _native.spill_array(array)
    return array if copy is None else copy.view(array.dtype).reshape(array.shape)
