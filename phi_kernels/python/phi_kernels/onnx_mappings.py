"""The nodes of other ONNX domains that plug-ins have mapped to operators."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from phi_kernels.errors import PluginError

OUR_DOMAIN = "phi"


class NodeMapping(NamedTuple):
    """An entry of a plug-in's onnx.yaml."""

    domain: str
    op_type: str
    op: str
    inputs: Sequence[str] | None = None  # what each of the node's inputs is to the operator
    outputs: Sequence[str] | None = None
    attributes: Mapping[str, str] = {}  # the operator's name for the node's, where they differ
    defaults: Mapping[str, Any] = {}  # by the operator's name, for what the node does not give
    accepts: Mapping[str, Sequence[Any]] = {}  # the harmless values of attributes that it lacks


MAPPINGS: dict[tuple[str, str], NodeMapping] = {}


def refuse_clashes(plugin: str, mappings: Sequence[NodeMapping]) -> None:
    for mapping in mappings:
        earlier = MAPPINGS.get((mapping.domain, mapping.op_type), mapping)
        if earlier != mapping:
            raise PluginError(
                f"cannot load the plug-in {plugin}: another has mapped the ONNX node "
                f"{mapping.domain}.{mapping.op_type} to {earlier.op}"
            )


def add(mappings: Sequence[NodeMapping]) -> None:
    MAPPINGS.update({(mapping.domain, mapping.op_type): mapping for mapping in mappings})
