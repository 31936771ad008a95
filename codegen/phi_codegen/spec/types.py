"""The one table from the specs' types to C++."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum


class Element(StrEnum):
    """What a value, or each item of a list, is."""

    TENSOR = "tensor"
    BOOL = "bool"
    INT = "int"
    FLOAT = "float"
    STRING = "string"
    SCALAR = "scalar"
    DATA_TYPE = "data_type"
    DATA_LAYOUT = "data_layout"
    PLACE = "place"


@dataclass(frozen=True, slots=True)
class SpecType:
    name: str  # as the YAML spells it: "int[]"
    element: Element
    is_list: bool  # IntArray too
    cpp_value: str  # "std::vector<int>"
    by_reference: bool
    int_range: range | None = None

    @property
    def is_tensor(self) -> bool:
        return self.element is Element.TENSOR

    @property
    def cpp_parameter(self) -> str:
        """How a kernel takes an attribute of this type: "const std::vector<int>&"."""
        return f"const {self.cpp_value}&" if self.by_reference else self.cpp_value

    def __str__(self) -> str:
        return self.name


_INT32 = range(-(2**31), 2**31)
_INT64 = range(-(2**63), 2**63)
_NUMBERS = (
    ("bool", Element.BOOL, None),
    ("int", Element.INT, _INT32),
    ("int32_t", Element.INT, _INT32),
    ("uint32_t", Element.INT, range(2**32)),
    ("int64_t", Element.INT, _INT64),
    ("long", Element.INT, _INT64),
    ("size_t", Element.INT, range(2**64)),
    ("float", Element.FLOAT, None),
    ("double", Element.FLOAT, None),
)

TYPES: dict[str, SpecType] = {
    spec_type.name: spec_type
    for spec_type in (
        SpecType("Tensor", Element.TENSOR, False, "DenseTensor", True),
        SpecType("Tensor[]", Element.TENSOR, True, "std::vector<const DenseTensor*>", True),
        *(SpecType(name, element, False, name, False, span) for name, element, span in _NUMBERS),
        *(
            SpecType(f"{name}[]", element, True, f"std::vector<{name}>", True, span)
            for name, element, span in _NUMBERS
        ),
        SpecType("str", Element.STRING, False, "std::string", True),
        SpecType("str[]", Element.STRING, True, "std::vector<std::string>", True),
        SpecType("Scalar", Element.SCALAR, False, "Scalar", True),
        *(
            SpecType(f"Scalar({name})", Element.SCALAR, False, "Scalar", True)
            for name, *_ in _NUMBERS
        ),
        SpecType("Scalar[]", Element.SCALAR, True, "std::vector<Scalar>", True),
        SpecType("IntArray", Element.INT, True, "IntArray", True, _INT64),
        SpecType("DataType", Element.DATA_TYPE, False, "DataType", False),
        SpecType("DataLayout", Element.DATA_LAYOUT, False, "DataLayout", False),
        SpecType("Place", Element.PLACE, False, "Place", False),
    )
}

# A kernel's `{dense, selected_rows -> dense}` tags, and the class that each stands for.
TENSOR_CLASSES = {
    "dense": "DenseTensor",
    "selected_rows": "SelectedRows",
    "sparse_coo": "SparseCooTensor",
    "sparse_csr": "SparseCsrTensor",
    "string": "StringTensor",
}


def cpp_input(tensor_class: str, *, is_list: bool, optional: bool) -> str:
    value = f"std::vector<const {tensor_class}*>" if is_list else tensor_class
    return f"const paddle::optional<{value}>&" if optional else f"const {value}&"


def cpp_output(tensor_class: str, *, is_list: bool) -> str:
    return f"std::vector<{tensor_class}*>" if is_list else f"{tensor_class}*"
