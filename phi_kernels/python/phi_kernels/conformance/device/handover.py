"""Gives one kernel of a case to the device, and leaves all else on Paddle's CPU.

While a case runs, the operator in paddle._C_ops is replaced. For a forward kernel, the replacement
copies the arguments to the device and the results back. For a gradient kernel it runs the operator
on the CPU, between gates that move only the tensors which enter and leave that one node of the
backward pass: Paddle runs a kernel where its inputs are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np

from phi_kernels.conformance import in_paddle
from phi_kernels.conformance.calls import shown_call
from phi_kernels.conformance.device import signatures
from phi_kernels.conformance.device.registry import on_cpu
from phi_kernels.conformance.device.subjects import Subject
from phi_kernels.conformance.in_paddle import NoCounterpart, has_values, to_numpy, to_paddle

Function = Callable[..., Any]
# Paddle counts a kernel's calls in these dtypes, and in all others together.
_COUNTED_DTYPES = ("float16", "bfloat16", "float32")


@cache
def _gate_layer() -> Any:
    def forward(context: Any, tensor: Any, backward: Function) -> Any:
        context.passes = backward
        return tensor.clone()

    def backward(context: Any, gradient: Any) -> Any:
        return None if gradient is None else context.passes(gradient)

    layer = in_paddle.open_paddle(in_paddle.CPU).autograd.PyLayer
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type(layer)("Gate", (layer,), methods)


class Handover:
    """With paddle:cpu as `backend`, it gives the CPU's answer to the same call."""

    def __init__(self, subject: Subject, backend: str, number: int, by_name: bool) -> None:
        self._subject, self._backend, self._number = subject, backend, number
        self._paddle, self._place = in_paddle.open_paddle(backend), in_paddle.place_of(backend)
        self._by_name = by_name or subject.cpu_lacks(subject.forward)
        self._is_cpu = backend == in_paddle.CPU
        self._cpu = in_paddle.place_of(in_paddle.CPU)
        self._dtype = in_paddle.paddle_dtype(subject.dtype)
        self._copies: list[tuple[Any, Any]] = []  # each input on the CPU, and on the device
        self.reached = False  # whether the call was handed over; an error before that is the CPU's
        self.ran = False  # whether the kernel under test answered it
        self.form_call = ""
        self._in_dtype = False  # whether the forward call of a gradient was in the subject's

    @contextmanager
    def installed(self) -> Iterator[None]:
        paddle, subject = self._paddle, self._subject
        route = self._gradient if subject.order else self._forward

        def replacement(function: Function, /, *args: Any, **keywords: Any) -> Any:
            return route(partial(function, **keywords), *args)

        originals = [
            (module, name, getattr(module, name))
            for name in subject.functions
            for module in (paddle._C_ops, paddle)  # Some public functions are these themselves.
            if getattr(paddle._C_ops, name) is getattr(module, name, None)
        ]
        paddle.set_flags({"FLAGS_use_stride_kernel": False, "FLAGS_low_precision_op_list": 1})
        paddle.base.core.clear_low_precision_op_list()
        for module, name, function in originals:
            setattr(module, name, partial(replacement, function))
        try:
            yield
        finally:
            for module, name, function in originals:
                setattr(module, name, function)

    def _map(self, change: Function, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return type(value)(self._map(change, item) for item in value)
        return change(value) if isinstance(value, self._paddle.Tensor) else value

    def _tensors(self, value: Any) -> list[Any]:
        found: list[Any] = []
        self._map(found.append, value)
        return found

    def _was_counted(self, args: tuple[Any, ...], widened: bool = False) -> bool:
        """Whether the forward call chose a kernel of this dtype, as it may promote its inputs."""
        core, dtype = self._paddle.base.core, "float32" if widened else self._subject.dtype
        names = {self._subject.forward, *self._subject.functions}
        for name, counts in core.get_low_precision_op_list().items():
            if names & {name, core._get_phi_kernel_name(name)}:  # Most go by a legacy name.
                return bool(int(counts.split(",")[(*_COUNTED_DTYPES, dtype).index(dtype)]))
        # Paddle does not count the few operators that it writes by hand, such as add_n.
        return any(tensor.dtype == self._dtype for tensor in self._tensors(args))

    def _to_device(self, tensor: Any) -> Any:
        return tensor.detach()._copy_to(self._place, True)

    def _lend(self, tensor: Any) -> Any:
        self._copies.append((tensor, self._to_device(tensor)))
        return self._copies[-1][1]

    def _to_cpu(self, tensor: Any) -> Any:
        if 0 in tensor.shape:
            return self._paddle.empty(tensor.shape, tensor.dtype)
        return tensor.detach()._copy_to(self._cpu, True) if tensor._is_initialized() else tensor

    def _take_back(self) -> None:
        """What the kernel wrote to its inputs shows on the CPU, rightly or not."""
        while self._copies:
            tensor, copy = self._copies.pop()
            self._overwrite(tensor, self._to_cpu(copy))

    def _overwrite(self, tensor: Any, values: Any) -> None:
        if tensor.shape != values.shape or to_numpy(tensor).tobytes() != to_numpy(values).tobytes():
            tensor.get_tensor()._share_data_with(values.get_tensor())

    def _on_cpu(self, function: Function, args: tuple[Any, ...], widens: bool) -> Any:
        """With `widens`, float32 stands in for a narrow dtype that the CPU's kernel lacks."""
        if not widens:
            return function(*args)
        wide = self._paddle.float32
        pairs = []

        def widen(tensor: Any) -> Any:
            if tensor.dtype == self._dtype:
                pairs.append((tensor, tensor.astype(wide)))
            return pairs[-1][1] if tensor.dtype == self._dtype else tensor

        named = (wide if type(v) is type(wide) and v == self._dtype else v for v in args)
        results = function(*self._map(widen, tuple(named)))
        for tensor, widened in pairs:
            self._overwrite(tensor, widened.detach().astype(self._dtype))
        return self._map(
            lambda t: t.astype(self._dtype) if t.dtype == wide and has_values(t) else t,
            results,
        )

    def _forward(self, function: Function, *args: Any) -> Any:
        subject, core = self._subject, self._paddle.base.core
        widens = subject.cpu_lacks(subject.forward)
        if subject.form and (not self._is_cpu or on_cpu(subject.kernel, subject.dtype)):
            return self._form(args, self._on_cpu(function, args, widens))
        core.clear_low_precision_op_list()
        if self._is_cpu:
            self.reached = True
            results = self._on_cpu(function, args, widens)
            self.ran = bool(subject.form) or self._was_counted(args, widens)
            return results
        is_place = [isinstance(value, core.Place | core.CPUPlace) for value in args]
        if not any(is_place) and not self._tensors(args):
            raise NoCounterpart("its operator has no tensor or place that would choose the device")
        moved = zip(self._map(self._lend, args), is_place, strict=True)
        self.reached = True
        self._paddle.framework._set_expected_place(self._place)
        try:
            results = function(*(self._place if place else value for value, place in moved))
        finally:
            self._paddle.framework._set_expected_place(self._cpu)
        self.ran = self._was_counted(args)
        self._take_back()
        return self._map(self._to_cpu, results)

    def _form(self, args: tuple[Any, ...], on_the_cpu: Any) -> Any:
        """The operator's own results give only the shapes and dtypes, as InferMeta would."""
        subject = self._subject
        assert subject.form
        given = list(zip(subject.parameters, args, strict=False))
        inputs = [None if v is None else to_numpy(v) for p, v in given if p.is_tensor]
        if inputs and inputs[0] is not None and inputs[0].dtype.name != subject.dtype:
            raise NoCounterpart("the call is for another dtype's kernel")
        known = {p.name: value for p, value in given if not p.is_tensor}
        call = subject.form.reworded(inputs, known, self._number % 3 != 0)
        needed = (p for p in subject.form.parameters if p.type == "Tensor" and not p.optional)
        if any(call[p.name] is None for p in needed):
            raise NoCounterpart("the call lacks an input that this form needs")
        outputs = [
            np.zeros_like(to_numpy(t)) if has_values(t) else None for t in self._tensors(on_the_cpu)
        ]
        self.reached, self.form_call = True, shown_call(subject.kernel, call)
        subject.form.run(self._backend, subject.dtype, call, outputs)
        self.ran, left = True, iter(outputs)
        return self._map(lambda t: t if (x := next(left)) is None else to_paddle(x), on_the_cpu)

    def _gate(self, value: Any, backward: Function) -> Any:
        """The same tensors, whose gradients go through `backward`. A hook could not move them."""
        layer = _gate_layer()
        return self._map(lambda t: t if t.stop_gradient else layer.apply(t, backward), value)

    def _gradient(self, function: Function, *args: Any) -> Any:
        subject = self._subject
        if self._is_cpu:
            widens = subject.cpu_lacks(subject.forward) or subject.cpu_lacks(subject.kernel)

            def count(gradient: Any) -> Any:
                self.ran = self._in_dtype
                return gradient

            self.reached = True
            results = self._on_cpu(function, self._gate(args, count), widens)
            self._in_dtype = self._was_counted(args, widens)
            return results
        results = (self._gradient_by_name if self._by_name else self._gated)(function, args)
        self._in_dtype = self._was_counted(args, subject.cpu_lacks(subject.forward))
        return results

    def _gated(self, function: Function, args: tuple[Any, ...]) -> Any:
        if self._subject.order == 2:
            results = function(*self._gate(args, self._leaves_either_node))
            return self._gate(results, partial(self._gate, backward=self._leaves))
        args = self._gate(args, self._leaves)
        with self._paddle.autograd.saved_tensors_hooks(self._packed(args), self._unpacked):
            results = function(*args)
        return self._gate(results, self._enters)

    def _packed(self, args: tuple[Any, ...]) -> Function:
        """A gradient kernel may write over a saved output, but not over an input."""
        inputs = {tensor.data_ptr() for tensor in self._tensors(args) if tensor._is_initialized()}
        return lambda tensor: (tensor, tensor.data_ptr() in inputs)

    def _unpacked(self, packed: tuple[Any, bool]) -> Any:
        tensor, is_input = packed
        return self._lend(tensor) if is_input else self._to_device(tensor)

    def _enters(self, gradient: Any) -> Any:
        self.reached = True
        return self._to_device(gradient)

    def _leaves(self, gradient: Any) -> Any:
        if gradient.is_selected_rows():  # It is another kernel's.
            return None
        self.ran |= self._in_dtype and not gradient.place.is_cpu_place()
        self._take_back()
        return self._to_cpu(gradient)

    def _leaves_either_node(self, gradient: Any) -> Any:
        """What leaves the first gradient's node is where the second gradient enters."""
        return self._leaves(gradient) if self.reached else self._gate(gradient, self._enters)

    def _gradient_by_name(self, function: Function, args: tuple[Any, ...]) -> Any:
        """Calls the gradient operator itself, where Paddle's node would not reach the kernel.

        The node may hold float32 stand-ins, or choose the device by an input that it did not save.
        This call asks for every output, which a kernel need not give for an absent input.
        """
        subject, paddle = self._subject, self._paddle
        parameters = signatures.gradient_parameters(subject.kernel)
        # Paddle's binding sizes no list of outputs, and a public function may take other arguments.
        is_plain = len(args) == len(subject.parameters) and subject.order == 1
        is_plain &= all(p.type != "Tensor[]" for p in subject.parameters)
        if not (is_plain and parameters and hasattr(paddle._C_ops, subject.kernel)):
            raise NoCounterpart(f"Paddle's CPU cannot prepare its call in {subject.dtype}")
        # The headers have the static graph's operator. The eager one may take more of the forward
        # attributes, as embedding_grad takes `sparse`, and passes over those that it does not.
        names = {p.name for p in parameters}
        parameters += tuple(p for p in subject.parameters if not (p.is_tensor or p.name in names))
        known = {p.name: value for p, value in zip(subject.parameters, args, strict=False)}
        inputs = {
            name.removesuffix("_grad"): name for name in signatures.output_names(subject.kernel)
        }
        if any(known.get(name) is None for name in inputs):
            raise NoCounterpart(f"Paddle's CPU cannot prepare every call in {subject.dtype}")
        saved: list[Any] = []
        visible: set[int] = set()
        gradients: dict[int, Any] = {}  # by the id of an output, and later of an input

        def save(tensor: Any) -> Any:
            saved.append(tensor)
            return tensor

        def watched(*wide: Any) -> Any:
            with paddle.autograd.saved_tensors_hooks(save, lambda tensor: tensor):
                results = function(*wide)
            tensors = self._tensors((wide, results))
            visible.update(tensor.data_ptr() for tensor in tensors if tensor._is_initialized())
            return results

        def argument(p: signatures.Parameter) -> Any:
            if p.name in known or not p.is_tensor:
                return known.get(p.name, p.default)
            if (output := known.get(p.name.removesuffix("_grad"))) is not None:
                return self._map(lambda t: gradients.get(id(t), paddle.zeros_like(t)), output)
            return next(intermediates)  # If there is none, the call is not made.

        def record(key: int, gradient: Any) -> Any:
            return gradients.setdefault(key, gradient)

        def replace(key: int, on_the_cpu: Any) -> Any:
            if not self.reached:
                moved = self._map(self._to_device, [argument(p) for p in parameters])
                self.reached = True
                found = self._tensors(getattr(paddle._C_ops, subject.kernel)(*moved))
                owners = self._tensors([known[name] for name in inputs])
                gradients.update(zip(map(id, owners), found, strict=False))
            return self._leaves(gradients[key]) if key in gradients else on_the_cpu

        gated = self._map(lambda t: self._gate(t, partial(replace, id(t))), args)
        results = self._on_cpu(watched, gated, subject.cpu_lacks(subject.forward))
        listed = results if isinstance(results, tuple) else (results,)
        known.update(zip(subject.outputs, listed, strict=False))
        intermediates = (tensor for tensor in saved if tensor.data_ptr() not in visible)
        return self._map(lambda t: self._gate(t, partial(record, id(t))), results)
