import numpy as np
import pytest

import phi_kernels as phi


def test_the_division_operator_never_truncates():
    integers = phi.Tensor(np.array([1, 7], np.int32))
    for divide in (lambda: integers / 2, lambda: 2 / integers):
        with pytest.raises(phi.ArgumentTypeError, match="/ needs floats, and the tensor is int32"):
            divide()
    assert (phi.cast(integers, "float32") / 2).tolist() == [0.5, 3.5]
