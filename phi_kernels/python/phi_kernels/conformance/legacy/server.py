"""Runs calls in a Paddle: `python server.py DESCRIPTOR SECONDS [NAME_ops.py]`.

With a module it calls that plug-in's operators, and without one Paddle's legacy operators. It needs
only Paddle and NumPy, of any age, so a tensor travels as (dtype, shape, bytes). Drawn calls may
crash or hang a kernel; a forked child takes them, and a new one follows it.
"""

from __future__ import annotations

import ctypes
import importlib
import os
import pickle
import resource
import runpy
import signal
import sys
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

_GUARD = 512  # elements before and after an input, and bytes before an output
_OUTPUT_BYTES = 1 << 16
_M_PERTURB = -6
_RESTART = 75  # the child's exit status
_GRAD = "@GRAD"
# OpDesc.Attr's field for each AttrType.
_FIELDS = {
    **{"INT": "i", "FLOAT": "f", "STRING": "s", "BOOLEAN": "b", "LONG": "l", "BOOLEANS": "bools"},
    **{n: n.lower() for n in ("INTS", "FLOATS", "STRINGS", "LONGS", "FLOAT64", "FLOAT64S")},
}


def packed(array: Any) -> Any:
    return None if array is None else (array.dtype.name, array.shape, array.tobytes())


def unpacked(tensor: Any) -> Any:
    return None if tensor is None else np.frombuffer(tensor[2], tensor[0]).reshape(tensor[1])


def _cotangent(call: Any, name: str, like: Any) -> Any:
    if name not in call["seeded"]:
        return np.zeros(like.shape, like.dtype)
    random = np.random.RandomState(call["seed"] + call["seeded"].index(name))
    return np.asarray(random.standard_normal(like.shape)).astype(like.dtype)


class _Legacy:
    """Runs an operator as the old executor did, in a scope of its own.

    Legacy kernels check little, so they may read or write outside their tensors. Each tensor lies
    in a larger one whose contents depend on the call's salt: such a read, or an output that is left
    unwritten, makes two salts disagree.
    """

    def __init__(self, paddle: Any) -> None:
        base = "paddle.base" if hasattr(paddle, "base") else "paddle.fluid"
        self._core: Any = importlib.import_module(f"{base}.core")
        self._messages: Any = importlib.import_module(f"{base}.proto.framework_pb2")
        self._place = self._core.CPUPlace()
        self._scope: Any = None
        self._buffers: dict[str, Any] = {}
        self._salt = 0

    def describe(self, op: str) -> Any:
        for text in self._core.get_all_op_protos():
            proto = self._messages.OpProto.FromString(bytes(text)) if op.encode() in text else None
            if proto and proto.type == op:
                return {
                    "inputs": [each.name for each in proto.inputs],
                    "outputs": [each.name for each in proto.outputs],
                    "attrs": {a.name: self._messages.AttrType.Name(a.type) for a in proto.attrs},
                }
        return None

    def run(self, call: Any) -> Any:
        self._scope, self._buffers, self._salt = self._core.Scope(), {}, call["salt"]
        ctypes.CDLL(None).mallopt(_M_PERTURB, self._salt)
        forward = self._messages.OpDesc(type=call["op"])
        inputs, outputs = {}, {}
        for name, tensors in call["inputs"].items():
            inputs[name] = [self._put(f"{name}#{i}", unpacked(t)) for i, t in enumerate(tensors)]
            forward.inputs.add(parameter=name, arguments=inputs[name])
        for name, count in call["outputs"].items():
            fresh = (self._reserve(f"{name}#out{i}") for i in range(count))
            outputs[name] = inputs.get(call["overwrites"].get(name)) or list(fresh)
            forward.outputs.add(parameter=name, arguments=outputs[name])
        for name, (kind, value) in call["attrs"].items():
            forward.attrs.add(name=name, type=kind, **{_FIELDS[kind]: value})
        self._core.Operator.create(forward.SerializeToString()).run(self._scope, self._place)
        results = {name: list(map(self._take, each)) for name, each in outputs.items()}
        answer = {"outputs": {name: list(map(packed, each)) for name, each in results.items()}}
        if not call["seeded"]:
            return answer
        for name, arrays in results.items():
            for variable, array in zip(outputs[name], arrays):  # noqa: B905
                if array is not None:
                    self._put(variable + _GRAD, _cotangent(call, name, array))
        self._run_gradient(forward)
        gradients = {n: [packed(self._take(v + _GRAD)) for v in each] for n, each in inputs.items()}
        return {**answer, "gradients": gradients}

    def _run_gradient(self, forward: Any) -> None:
        described = self._messages.ProgramDesc()
        described.blocks.add(idx=0, parent_idx=-1).ops.append(forward)
        program = self._core.ProgramDesc(described.SerializeToString())
        op = program.block(0).op(0)
        op.check_attrs()
        for step in self._core.get_grad_op_desc(op, set(), [])[0]:
            for variable in step.output_arg_names():
                if self._scope.find_var(variable) is None:
                    self._reserve(variable)
            self._core.Operator.create(step.serialize_to_string()).run(self._scope, self._place)

    def _within(self, variable: str, whole: Any, shape: Any) -> Any:
        buffer = self._scope.var(f"{variable}#whole").get_tensor()
        buffer.set(whole, self._place)
        tensor = self._scope.var(variable).get_tensor()
        tensor._share_data_with(buffer._slice(_GUARD, len(whole)))
        tensor._set_dims(list(shape))
        return buffer

    def _put(self, variable: str, array: Any) -> str:
        guard = (np.arange(_GUARD) * self._salt % 7 + self._salt % 2).astype(array.dtype)
        self._within(variable, np.concatenate([guard, array.ravel(), guard]), array.shape)
        return variable

    def _reserve(self, variable: str) -> str:
        whole = np.full(_GUARD + _OUTPUT_BYTES, self._salt, np.uint8)
        self._buffers[variable] = self._within(variable, whole, [0])
        return variable

    def _take(self, variable: str) -> Any:
        """None if the kernel has not touched it."""
        found = self._scope.find_var(variable)
        if found is None:
            return None
        tensor = found.get_tensor()
        if min(tensor.shape(), default=0) < 0 or np.prod(tensor.shape()) > _OUTPUT_BYTES:
            raise ValueError("an output has no usable size")
        array = np.array(tensor)
        if variable in self._buffers:
            written = np.flatnonzero(np.array(self._buffers[variable]) != self._salt) - _GUARD
            if written.size and (written[0] < 0 or written[-1] >= array.nbytes):
                raise ValueError("the kernel writes outside an output")
            if array.dtype == np.uint8 and (array == self._salt).all():
                return None
        return array


class _Plugin:
    def __init__(self, paddle: Any, module: str) -> None:
        self._paddle, self._operators = paddle, runpy.run_path(module)["_operators"]

    def describe(self, op: str) -> Any:
        return self._operators[op].dtypes()

    def run(self, call: Any) -> Any:
        paddle, values, leaves = self._paddle, dict(call["attrs"]), {}
        for name, tensors in call["inputs"].items():
            members = [paddle.to_tensor(unpacked(each).copy()) for each in tensors]
            values[name] = members if name in call["lists"] else next(iter(members), None)
            if call["seeded"] and name in call["differentiated"]:
                leaves[name] = members
                for member in members:
                    member.stop_gradient = False
        operator = self._operators[call["op"]]
        results = operator.run([values.get(name) for name, _ in operator.signature[0]], {})
        listed = (each if isinstance(each, list) else [each] for each in results)
        outputs = dict(zip(call["outputs"], listed))  # noqa: B905
        answer = {"outputs": {name: self._packed(each) for name, each in outputs.items()}}
        if not call["seeded"]:
            return answer
        roots = [(n, t) for n in call["seeded"] for t in outputs[n] if t is not None]
        cotangents = [paddle.to_tensor(_cotangent(call, n, t.numpy())) for n, t in roots]
        paddle.autograd.backward([tensor for _, tensor in roots], cotangents)
        gradients = {name: self._packed([t.grad for t in each]) for name, each in leaves.items()}
        return {**answer, "gradients": gradients}

    @staticmethod
    def _packed(tensors: Any) -> Any:
        return [None if tensor is None else packed(tensor.numpy()) for tensor in tensors]


def _serve(connection: Connection, side: Any, seconds: float) -> int:
    while True:
        try:
            method, argument = pickle.loads(connection.recv_bytes())
        except (EOFError, OSError):
            return 0
        if method == "restart":
            return _RESTART
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            answer = {"value": getattr(side, method)(argument)}
        except Exception as error:  # Paddle maps its error codes to many classes.
            answer = {"error": f"{type(error).__name__}: {error}"}
        signal.setitimer(signal.ITIMER_REAL, 0)
        connection.send_bytes(pickle.dumps(answer, 4))


def main(descriptor: str, seconds: str, module: str = "") -> None:
    connection = Connection(int(descriptor))
    paddle: Any = importlib.import_module("paddle")
    side = _Plugin(paddle, module) if module else _Legacy(paddle)
    # Paddle's own handlers would print a long trace for each crash.
    for number in (signal.SIGSEGV, signal.SIGFPE, signal.SIGABRT, signal.SIGBUS, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    greeting = {"value": paddle.__version__}
    while True:
        connection.send_bytes(pickle.dumps(greeting, 4))
        child = os.fork()
        if child == 0:
            os._exit(_serve(connection, side, float(seconds)))
        status = os.waitpid(child, 0)[1]
        if status == 0:
            os._exit(0)
        greeting = {"signal": os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0}


if __name__ == "__main__":
    main(*sys.argv[1:])
