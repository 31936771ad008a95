"""Every operator as a PyTorch operator, `torch.ops.phi.NAME`, with its gradient and its shapes.

Importing this module registers them. Each is also an attribute of the module, which leaves out the
intermediate outputs. A DataType is a `torch.dtype`, and a default is lost if an argument without
one follows it.

PyTorch must know a result's strides and aliases before the call. So a result is copied if it shares
memory with an input, or if the kernel chose another layout than the promised one: channels-last if
an input of the same rank is, and otherwise row-major.

An operator with a `backward` saves only what that reads. A composite, or a call with `Bias`,
`ResidualData`, a fused activation or another precision, repeats its forward call under `phi.vjp`,
and cannot be differentiated again. Any other gradient is an UnsupportedError. A backward pass has
the backend and hints of its forward call; a compiled one takes those that are open when it runs.

InferMeta works on plain numbers, so tracing fits a formula to each result size. `torch.compile`
checks it for each new set of sizes, and compiles again where it is wrong; a graph from
`torch.export` raises RuntimeError there. These compile again too:

- each new value of a size that has no such formula, such as a logarithm;
- a size of 0 or 1, and sizes that were equal and now differ;
- another axis, stride, window, float attribute, extra, rank or number of results;
- another size in an attribute, if the call gives one int for a list. Write `strides=[2, 2]`.

A size that depends on data breaks the graph. PyTorch refuses our guard if `mark_dynamic` gives the
only varying size a range of over 8,192 values, so leave the range out.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import torch

from phi_kernels import _native, registry
from phi_kernels.autograd.specs import rule_for
from phi_kernels.errors import UnsupportedError
from phi_kernels.torch.autocast import register_autocast
from phi_kernels.torch.gradients import ByExtras, FromComposite, FromOperator
from phi_kernels.torch.kernels import infer, infer_vjp, run, run_vjp
from phi_kernels.torch.randomness import draw_seed, takes_seed, with_tensor_seed
from phi_kernels.torch.schemas import declaration, has_symbolic_lists, vjp_declaration

__all__ = ["register_operators"]

_NAMESPACE = "phi"
_SEEDED = "_{}_seeded"
# On a GPU a call allocates and waits for its stream, and a CUDA graph can record neither.
_TAGS = [torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe]
_library: Any = torch.library.Library(_NAMESPACE, "DEF")  # type: ignore[no-untyped-call]
_functions: dict[str, Callable[..., Any]] = {}


def register_operators() -> None:
    """Registers the operators that plug-ins have added since this module was imported."""
    schemas = [registry.schema(name) for name in registry.operators() if name not in _functions]
    schemas = [schema for schema in schemas if not schema.works_in_place]
    for schema in schemas:
        if takes_seed(schema):
            _define_random(schema)
        else:
            is_random = "random" in schema.tags or any(arg.name == "seed" for arg in schema.args)
            _define(declaration(schema), partial(run, schema), partial(infer, schema), is_random)
        register_autocast(_library, schema, _operator(schema.name))
        if has_symbolic_lists(schema):
            # One int stands for a list only where the list cannot be symbolic.
            _library.define(declaration(schema, "ints"), tags=_TAGS)
            name = f"{schema.name}.ints"
            _library.impl(name, _operator(schema.name), "CompositeImplicitAutograd")
    for schema in schemas:
        is_seeded = takes_seed(schema)
        gradient = _gradient_of(with_tensor_seed(schema) if is_seeded else schema)
        operator = _operator(_SEEDED.format(schema.name) if is_seeded else schema.name)
        torch.library.register_autograd(
            operator, gradient.backward, setup_context=gradient.save, lib=_library
        )
        _functions[schema.name] = _without_intermediates(schema)


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in _functions:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _functions[name]


def __dir__() -> list[str]:
    return sorted([*__all__, *_functions])


def _operator(name: str) -> Any:
    return getattr(getattr(torch.ops, _NAMESPACE), name).default


def _define(
    declared: str, kernel: Callable[..., Any], shapes: Callable[..., Any], is_random: bool = False
) -> Any:
    tags = [*_TAGS, *[torch.Tag.nondeterministic_seeded] * is_random]
    name = _library.define(declared, tags=tags)
    _library.impl(name, kernel, "CompositeExplicitAutograd")
    torch.library.register_fake(_operator(name), shapes, lib=_library)
    return _operator(name)


def _define_random(schema: registry.Schema) -> None:
    seeded = with_tensor_seed(schema)
    declared = declaration(seeded).replace(schema.name, _SEEDED.format(schema.name), 1)
    operator = _define(declared, partial(run, seeded), partial(infer, seeded))
    _library.define(declaration(schema), tags=[*_TAGS, torch.Tag.nondeterministic_seeded])
    _library.impl(schema.name, partial(draw_seed, schema, operator), "CompositeImplicitAutograd")


def _gradient_of(schema: registry.Schema) -> FromOperator | FromComposite | ByExtras:
    rule = rule_for(schema.name)
    if rule.formula or rule.gradients is not None:
        return _composite(schema)
    plain = FromOperator(rule, _operator(rule.backward.name) if rule.backward else None)
    extras = _native.describe_extras(schema.name).values()
    if rule.backward and any(extra["changes_result"] for extra in extras):
        return ByExtras(rule, plain, _composite(schema))
    return plain


def _composite(schema: registry.Schema) -> FromComposite:
    def refuse(ctx: Any, out_grads: Any) -> NoReturn:
        raise UnsupportedError(f"{schema.name} has no higher-order gradient in PyTorch")

    declared = vjp_declaration(f"_{schema.name}_vjp", schema)
    pull_back = _define(declared, partial(run_vjp, schema), infer_vjp)
    torch.library.register_autograd(pull_back, refuse, lib=_library)
    return FromComposite(schema, pull_back)


def _without_intermediates(schema: registry.Schema) -> Callable[..., Any]:
    operator: Callable[..., Any] = _operator(schema.name).overloadpacket
    kept = [i for i, output in enumerate(schema.outputs) if not output.intermediate]

    def call(*args: Any, **kwargs: Any) -> Any:
        outputs = operator(*args, **kwargs)
        return outputs[kept[0]] if len(kept) == 1 else (*[outputs[i] for i in kept],)

    return operator if len(kept) == len(schema.outputs) else call


register_operators()
