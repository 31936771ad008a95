"""A plug-in's operator beside the legacy one: the same call in the terms of each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from phi_codegen.migrate.plugin.dtype_codes import CODES
from phi_codegen.spec import Argument, Element, Operator, Specs
from phi_kernels.conformance.calls import Outputs, tensors_in
from phi_kernels.conformance.findings import Fault, Finding
from phi_kernels.conformance.legacy.clients import Client
from phi_kernels.conformance.legacy.server import packed, unpacked
from phi_kernels.conformance.legacy.sketches import Sketch

_SALTS = (0xA5, 0x5A)
_ATTRIBUTE_TYPES = {
    Element.BOOL: "BOOLEAN",
    Element.INT: "INT",
    Element.DATA_TYPE: "INT",
    Element.STRING: "STRING",
}


class NoLegacyOperator(Exception):
    pass


@dataclass(frozen=True)
class Call:
    sketch: Sketch
    dtype: str
    seed: int
    inputs: dict[str, list[Any]]  # packed

    @classmethod
    def of(cls, sketch: Sketch, dtype: str, seed: int) -> Call:
        rng = np.random.default_rng(seed)
        inputs = {
            n: [packed(t.values(dtype, rng)) for t in each] for n, each in sketch.inputs.items()
        }
        return cls(sketch, dtype, seed, inputs)


def _folded(name: str) -> str:
    return name.replace("_", "").lower()


class Counterparts:
    """Names are paired by the plug-in's op_compat.yaml, or else by their spelling."""

    def __init__(self, op: Operator, specs: Specs, old: Client, new: Client) -> None:
        self.op, self.old, self.new = op, old, new
        self.gradient = specs.operator(op.backward.name) if op.backward else None
        compat = next(iter(specs.compat_of(op.name)), None)
        self._legacy_name = compat.legacy_name if compat else op.name
        proto = old.ask("describe", self._legacy_name)
        if proto is None:
            raise NoLegacyOperator(
                f"Paddle {old.version} has no legacy operator {self._legacy_name}"
            )
        self._proto = proto
        self._inputs = self._paired(op.inputs, proto["inputs"], compat.inputs if compat else {})
        self._outputs = self._paired(op.outputs, proto["outputs"], compat.outputs if compat else {})
        self._attrs = self._paired(op.attrs, proto["attrs"], compat.attrs if compat else {})
        needed = {arg.name: self._inputs[arg.name] for arg in op.inputs if not arg.optional}
        needed |= {out.name: self._outputs[out.name] for out in op.outputs if not out.optional}
        for name, legacy in needed.items():
            if legacy not in (*proto["inputs"], *proto["outputs"]):
                raise NoLegacyOperator(
                    f"{self._legacy_name} of Paddle {old.version} has nothing like {name}; "
                    "pair the names in op_compat.yaml"
                )

    @staticmethod
    def _paired(own: Sequence[Any], legacy: Sequence[str], renamed: Any) -> dict[str, str]:
        spelled = {_folded(name): name for name in legacy}
        return {e.name: renamed.get(e.name) or spelled.get(_folded(e.name), e.name) for e in own}

    def expected(self, call: Call, seeded: Sequence[str] = ()) -> Outputs:
        """The legacy outputs; or, for cotangents of `seeded`, the gradients. Raises a Finding for a
        call that the operator refuses, or whose result does not follow from its arguments."""
        answers = []
        for salt in _SALTS:
            request = {
                **self._for_old(call),
                "salt": salt,
                "seeded": [self._outputs[n] for n in seeded],
            }
            answers.append(self.old.ask("run", request))
        if answers[0] != answers[1]:
            raise Finding(
                Fault.UNREPEATABLE, "the result is random, unwritten, or read outside an input"
            )
        names = {f"{n}_grad": old for n, old in self._inputs.items()} if seeded else self._outputs
        given = answers[0]["gradients" if seeded else "outputs"]
        results = _arrays({new: given.get(old, []) for new, old in names.items()})
        if not any(np.isfinite(array).any() for _, array in tensors_in(results)):
            raise Finding(Fault.VALUES, "the result holds no finite number")
        return results

    def got(self, call: Call, seeded: Sequence[str] = (), wanted: Sequence[str] = ()) -> Outputs:
        """The plug-in's outputs, or the `wanted` gradients."""
        request = {
            "op": self.op.name,
            "inputs": call.inputs,
            "lists": [
                arg.name for arg in self.op.inputs if arg.type.is_list and call.inputs[arg.name]
            ],
            "attrs": call.sketch.attributes_for(call.dtype),
            "outputs": [output.name for output in self.op.outputs],
            "seed": call.seed,
            "seeded": list(seeded),
            "differentiated": [name.removesuffix("_grad") for name in wanted],
        }
        answer = self.new.ask("run", request)
        return _arrays(
            {f"{n}_grad": each for n, each in answer["gradients"].items()}
            if seeded
            else answer["outputs"]
        )

    def _for_old(self, call: Call) -> dict[str, Any]:
        lengths = [len(call.inputs[arg.name]) for arg in self.op.inputs if arg.type.is_list]
        counts = {
            self._outputs[o.name]: max(lengths, default=1) if o.type.is_list else 1
            for o in self.op.outputs
        }
        pairs = self.op.inplace if call.sketch.is_in_place else ()
        given = call.sketch.attributes_for(call.dtype)
        return {
            "op": self._legacy_name,
            "inputs": {name: [] for name in self._proto["inputs"]}
            | {self._inputs[name]: each for name, each in call.inputs.items() if each},
            "outputs": dict.fromkeys(self._proto["outputs"], 1) | counts,
            "overwrites": {self._outputs[out]: self._inputs[x] for x, out in pairs},
            "attrs": {
                self._attrs[a.name]: self._attribute(a, given[a.name])
                for a in self.op.attrs
                if a.name in given
            },
            "seed": call.seed,
        }

    def _attribute(self, arg: Argument, value: Any) -> tuple[str, Any]:
        usual = _ATTRIBUTE_TYPES.get(arg.type.element, "FLOAT") + "S" * arg.type.is_list
        kind = self._proto["attrs"].get(self._attrs[arg.name], usual)
        return kind, CODES[value.upper()] if arg.type.element is Element.DATA_TYPE else value


def _arrays(given: dict[str, list[Any]]) -> Outputs:
    """Without absent ones. A complex number is a pair of floats."""
    results: Outputs = {}
    for name, tensors in given.items():
        arrays = [unpacked(each) for each in tensors if each is not None]
        arrays = [np.stack([a.real, a.imag], -1) if a.dtype.kind == "c" else a for a in arrays]
        if arrays:
            results[name] = arrays if len(tensors) > 1 else arrays[0]
    return results
