import numpy as np
import pytest

import phi_kernels as phi
from phi_kernels.registry import Meta, infer_meta, schema


def test_the_schema_is_the_yaml_entry():
    softmax = schema("softmax")
    assert [(arg.name, arg.type, arg.default) for arg in softmax.args] == [
        ("x", "Tensor", None),
        ("axis", "int", -1),
    ]
    assert (softmax.backward, schema("softmax_grad").forward) == ("softmax_grad", "softmax")


def test_infer_meta_needs_no_data():
    huge = Meta((10**7, 10**7), "float32")
    assert infer_meta("concat", [huge, huge], axis=1) == [Meta((10**7, 2 * 10**7), "float32")]
    assert infer_meta("split_with_num", huge, 2, 0) == [[Meta((10**7 // 2, 10**7), "float32")] * 2]
    with pytest.raises(phi.ArgumentValueError, match="matmul"):
        infer_meta("matmul", huge, np.ones((2, 2), "f"))
    with pytest.raises(phi.ArgumentValueError):
        infer_meta("relu", Meta((-1,), "float32"))


@pytest.mark.parametrize(
    ("given", "message"), [([], "x is empty"), (np.ones(2), "expected a list of tensors")]
)
def test_a_list_of_tensors_is_checked(given, message):
    with pytest.raises(phi.Error, match=message):
        phi.concat(given)


def test_python_numbers_take_the_dtype_of_the_array_if_they_fit():
    small = np.int32([1])
    assert phi.add(small, 2).dtype == np.int32
    with pytest.raises(phi.ArgumentTypeError, match="int64"):
        phi.add(small, 2**40)
    assert phi.gather(np.float32([5, 6]), [1]).tolist() == [6]


def test_a_scalar_keeps_all_64_bits():
    assert phi.full([1], 2**62 + 1, "int64").item() == 2**62 + 1
