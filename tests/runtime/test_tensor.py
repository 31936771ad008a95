import copy
import gc
import pickle
import sys
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import phi_kernels as phi

VALUES = np.arange(-12, 12, dtype=np.float32).reshape(2, 3, 4)


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self):
        return self.array.__dlpack__()


def unaligned(array):
    shifted = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    shifted[...] = array
    return shifted


def field_of_a_record(array):
    records = np.zeros(array.shape, [("value", "f4"), ("tag", "u1")])
    records["value"] = array
    return records["value"]


@pytest.mark.parametrize(
    "arrange",
    [
        np.asfortranarray,
        lambda a: a[::-1, :, ::-1].copy()[::-1, :, ::-1],
        lambda a: np.repeat(a, 2, 1)[:, ::2],
        lambda a: np.broadcast_to(a, a.shape),
        lambda a: a.astype(">f4"),
        unaligned,
        field_of_a_record,
        np.ndarray.tolist,
        memoryview,
        OnlyDLPack,
        phi.Tensor,
        phi.constant,
    ],
)
def test_arrays_as_people_have_them(backend, arrange):
    assert_array_equal(phi.relu(arrange(VALUES)), np.maximum(VALUES, 0))


def test_results_reach_numpy_without_a_copy_and_outlive_the_tensor(normal):
    y = phi.conv2d(normal(1, 3, 6, 6), normal(4, 3, 3, 3))
    array, imported, values = np.asarray(y), np.from_dlpack(y), y.tolist()
    assert np.shares_memory(array, imported) and np.shares_memory(array, y.numpy())
    assert not np.shares_memory(array, np.array(y))
    assert np.asarray(y, np.float64).dtype == np.float64
    del y, array
    gc.collect()
    phi.conv2d(normal(1, 3, 6, 6), normal(4, 3, 3, 3))
    assert imported.tolist() == values


def test_calls_leak_no_reference():
    x = VALUES.copy()
    before = sys.getrefcount(x)
    for _ in range(10):
        phi.reshape(x, -1).__dlpack__()
        phi.relu(OnlyDLPack(x))
        with pytest.raises(phi.Error):
            phi.softmax(x, 7)
    assert sys.getrefcount(x) == before


def test_a_constant_cannot_be_changed():
    source = VALUES.copy()
    constant = phi.constant(source)
    source += 1
    if (exported := np.from_dlpack(constant)).flags.writeable:  # It is not, under an early NumPy 2.
        exported[...] = 0
    for view in (np.asarray(constant), phi.reshape(constant, -1).numpy()):
        with pytest.raises(ValueError, match="read-only"):
            view[...] = 0
        with pytest.raises(ValueError, match="WRITEABLE"):
            view.flags.writeable = True
    assert_array_equal(constant, VALUES)


def test_a_gradient_is_not_a_view_of_its_input(backend):
    x_grad, y_grad = phi.add_grad(VALUES, VALUES, VALUES)
    assert not np.shares_memory(x_grad, VALUES) and not np.shares_memory(x_grad, y_grad)


def test_arithmetic(backend):
    a = VALUES + 0.5
    t = phi.Tensor(a)
    for got, want in [
        (t + t, a + a),
        (1 - t, 1 - a),
        (t * 0.1, a * 0.1),
        (2 / t, 2 / a),
        (t / a[0], a / a[0]),
        (-t, -a),
        (t @ [1, 2, 3, 4], a @ np.float32([1, 2, 3, 4])),
    ]:
        assert isinstance(got, phi.Tensor)
        assert_allclose(got, want, rtol=1e-6, strict=True)
    assert_array_equal(a + t, a + a)


def test_what_numpy_users_reach_for():
    t = phi.Tensor(VALUES)
    assert (t.shape, t.dtype, t.ndim, t.size, len(t), t.place) == (
        (2, 3, 4),
        np.float32,
        3,
        24,
        2,
        "cpu",
    )
    assert t[1, 2, 3] == 11 and float(phi.softmax(np.float32(3))) == 1
    assert repr(phi.relu(np.float32([-1, 2]))) == "Tensor([0., 2.], shape=(2,), dtype=float32)"


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))])
def test_copies(duplicate):
    twin = duplicate(phi.Tensor(VALUES))
    assert_array_equal(twin, VALUES)
    assert not np.shares_memory(twin, VALUES)
    assert repr(duplicate(phi.constant(VALUES))).endswith("constant)")


@pytest.mark.unsanitized
def test_pytorch_tensors_in_and_out():
    torch = pytest.importorskip("torch")
    x = torch.tensor(VALUES).permute(2, 0, 1)
    assert torch.from_dlpack(phi.Tensor(x)).data_ptr() == x.data_ptr()
    assert torch.equal(torch.from_dlpack(phi.relu(x)), x.relu())
    assert_array_equal(torch.from_dlpack(phi.Tensor(VALUES[::-1])).numpy(), VALUES[::-1])
    assert phi.relu(torch.empty(0, 3)).shape == (0, 3)
    with pytest.raises(phi.Error, match=r"relu: x cannot be read as a tensor.*detach"):
        phi.relu(x.clone().requires_grad_())


def test_a_result_is_an_object_like_any_other_tensor():
    for make in phi.Tensor, phi.relu:
        tensor = make(np.ones(3, np.float32))
        tensor.__init__(np.zeros(5))
        assert tensor.tolist() == phi.relu(tensor).tolist() == [1, 1, 1]
        dead = []
        reference = weakref.ref(tensor, dead.append)
        del tensor
        assert dead == [reference]
    with pytest.raises(TypeError, match="never built"):
        phi.relu(phi.Tensor.__new__(phi.Tensor))


def test_results_of_every_size_are_aligned_and_freed():
    gc.collect()
    before = phi.cache_info().live_bytes
    for size in 1, 5, 16, 300, 16383, 16384:
        assert np.asarray(phi.relu(np.ones(size, np.float32))).ctypes.data % 64 == 0
    assert phi.cache_info().live_bytes == before
