"""grad, value_and_grad and vjp."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from phi_kernels import _native
from phi_kernels import _ops as phi
from phi_kernels._native import Tensor
from phi_kernels.autograd.tape import Tape, is_floating
from phi_kernels.autograd.trees import leaves_like, leaves_of, map_tree, with_leaves
from phi_kernels.errors import ArgumentTypeError, ArgumentValueError
from phi_kernels.scopes import Scope


def grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """The gradient of a function that returns one number, nested like the argument `argnums`.

    Several argnums give a tuple. With has_aux, `function` returns (number, aux), and the new
    function returns (gradient, aux).
    """
    both = value_and_grad(function, argnums, has_aux)

    @functools.wraps(function)
    def gradient_of(*args: Any, **kwargs: Any) -> Any:
        value, gradient = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return gradient_of


def value_and_grad(
    function: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """Like `grad`, but the new function returns (what `function` returns, gradient)."""
    positions = tuple(argnums) if isinstance(argnums, Sequence) else (argnums,)
    if not callable(function):
        raise ArgumentTypeError(f"grad: function is {type(function).__name__}; expected a callable")
    if not all(isinstance(position, int) for position in positions):
        raise ArgumentTypeError(f"grad: argnums is {argnums!r}; expected an int or a list of ints")

    @functools.wraps(function)
    def value_and_gradient_of(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        run = _Run("grad", function, args, kwargs, positions, has_aux)
        if not isinstance(run.value, Tensor) or run.value.size != 1:
            found = (
                f"shape {run.value.shape}" if isinstance(run.value, Tensor) else "several values"
            )
            raise ArgumentValueError(
                f"grad: the function returned {found}; expected one number. Reduce it with "
                "phi.sum or phi.mean, or set has_aux=True if the rest is not to be differentiated"
            )
        gradients = run.pull_back([phi.full_like(_native.detach(run.value), 1)], keep=False)
        value = (run.value, run.aux) if has_aux else run.value
        return value, gradients if isinstance(argnums, Sequence) else gradients[0]

    return value_and_gradient_of


def vjp(function: Callable[..., Any], *args: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """Returns function(*args), and a function from its cotangent to those of `args`.

    That second function may be called later, more than once, and on any thread.
    """
    run = _Run("vjp", function, args, {}, range(len(args)), has_aux=False)

    def pull_back(cotangent: Any) -> tuple[Any, ...]:
        try:
            given = leaves_like(run.value, cotangent)
        except LookupError as wanted:
            message = f"vjp: the cotangent is not nested like the result; expected {wanted}"
            raise ArgumentValueError(message) from None
        return run.pull_back(list(map(_cotangent, given, leaves_of(run.value))), keep=True)

    return run.value, pull_back


def no_grad() -> Scope:
    """Operators in this block give constants, and nothing is saved for them."""
    return Scope(_native.ScopeSettings.of_recording(False))


def stop_gradient(tree: Any) -> Any:
    """The same values as constants, in the same nest and without a copy."""
    return map_tree(lambda leaf: _native.detach(leaf) if isinstance(leaf, Tensor) else leaf, tree)


class _Run:
    """One recorded call of a function."""

    def __init__(
        self,
        caller: str,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        positions: Sequence[int],
        has_aux: bool,
    ) -> None:
        if not all(-len(args) <= position < len(args) for position in positions):
            raise ArgumentValueError(
                f"{caller}: argnums is {list(positions)}, but {len(args)} arguments are positional"
            )
        self._positions = [position % len(args) for position in positions]
        self._nests = {i: map_tree(lambda _: 0, args[i]) for i in self._positions}
        # Under no_grad this gradient is still taken, but is a constant to any outer one.
        self._is_constant = not _native.records_gradients()
        self._tape = tape = Tape()
        with closing(tape), Scope(_native.ScopeSettings.of_recording(True)):
            tracked, self._leaves = list(args), []
            for i, nest in self._nests.items():
                pairs = [
                    tape.track(_leaf(caller, i, leaf), is_leaf=True) for leaf in leaves_of(args[i])
                ]
                self._leaves += [slot for slot, _ in pairs]
                tracked[i] = with_leaves(nest, (tensor for _, tensor in pairs))
            result = function(*tracked, **kwargs)
            if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
                raise ArgumentTypeError(f"{caller}: has_aux needs a function that returns a pair")
            value, aux = result if has_aux else (result, None)
            results = [tape.untrack(_result(caller, leaf)) for leaf in leaves_of(value)]
        self._results = [slot for slot, _ in results]
        self.value = self._finish(with_leaves(value, (tensor for _, tensor in results)))
        self.aux = self._finish(aux)

    def pull_back(self, cotangents: Sequence[Tensor], keep: bool) -> tuple[Any, ...]:
        seeds = [(s, value) for s, value in zip(self._results, cotangents, strict=True) if s]
        found = with_leaves(self._nests, self._tape.backward(seeds, self._leaves, keep))
        gradients = tuple(found[position] for position in self._positions)
        is_constant = self._is_constant or not _native.records_gradients()
        return tuple(stop_gradient(gradients)) if is_constant else gradients

    def _finish(self, tree: Any) -> Any:
        return stop_gradient(tree) if self._is_constant else tree


def _leaf(caller: str, position: int, leaf: Any) -> Tensor:
    tensor = Tensor(leaf)
    if not is_floating(tensor):
        raise ArgumentTypeError(
            f"{caller}: argument {position} holds {tensor.dtype} values, which have no gradient; "
            "expected floats"
        )
    return tensor


def _result(caller: str, leaf: Any) -> Tensor:
    if not isinstance(leaf, Tensor):
        raise ArgumentTypeError(
            f"{caller}: the function returned {type(leaf).__name__}; expected a phi.Tensor, "
            "since gradients pass only through operators"
        )
    return leaf


def _cotangent(given: Any, result: Tensor) -> Tensor:
    tensor = Tensor(given)
    if tensor.shape != result.shape:
        raise ArgumentValueError(
            f"vjp: a cotangent has shape {tensor.shape}; expected the result's, {result.shape}"
        )
    if tensor.dtype != result.dtype:
        return phi.cast(tensor, result.dtype)
    return _native.snapshot(tensor)
