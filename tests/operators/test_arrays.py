"""Arrays as people have them give the right result, or an error that names the cause."""

import tempfile
from array import array as standard_array

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import phi_kernels as phi
from phi_kernels.conformance import make_case
from phi_kernels.conformance.calls import map_tensors
from phi_kernels.conformance.cases import quietly
from phi_kernels.conformance.catalog import references_for
from phi_kernels.conformance.observation import observe

# Equal along the first axis, so that a broadcast can hold them.
VALUES = np.tile(np.arange(-6, 6, dtype=np.float32).reshape(3, 4), (2, 1, 1))
WEIGHTS = np.arange(8, dtype=np.float32).reshape(4, 2)


def filled(target, x):
    target[...] = x
    return target


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def mapped(x, mode):
    with tempfile.NamedTemporaryFile() as file:
        np.save(file, x)
        file.flush()
        return np.load(file.name, mmap_mode=mode)


class OnlyDLPack:
    def __init__(self, x):
        self.__dlpack__ = x.copy().__dlpack__


class OnlyArray:
    def __init__(self, x):
        self.x = x

    def __array__(self, dtype=None, copy=None):
        return self.x


class Subclass(np.ndarray):
    pass


SHARED = {
    "Fortran order": lambda x: x.copy("F"),
    "negative strides": lambda x: filled(np.flip(np.empty_like(x)), x) if x.ndim else x,
    "gaps": lambda x: filled(np.empty((*x.shape, 3), x.dtype)[..., 1], x),
    "mapped": lambda x: mapped(x, "r+"),
    "a subclass": lambda x: x.copy().view(Subclass),
}
COPIED = {
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
    "unaligned": lambda x: filled(np.ndarray(x.shape, x.dtype, bytearray(x.nbytes + 1), 1), x),
    "a field": lambda x: filled(np.zeros(x.shape, [("tag", "u1"), ("x", x.dtype)])["x"], x),
}
READ_ONLY = {
    "read-only": read_only,
    "mapped read-only": lambda x: mapped(x, "r"),
    "broadcast": lambda x: np.broadcast_to(x[0], x.shape),
    "a constant": phi.constant,
}
OTHER_TYPES = {
    "memoryview": memoryview,
    "DLPack": OnlyDLPack,
    "__array__": OnlyArray,
    "a Tensor": phi.Tensor,
}
READABLE = SHARED | COPIED | READ_ONLY | OTHER_TYPES


def nested_in_itself():
    items = []
    items += [items, items]
    return items


# What each error must say.
UNREADABLE = {
    "masked": (np.ma.masked_less(VALUES, 0), "masked array"),
    "objects": (VALUES.astype(object), "dtype object"),
    "text": (VALUES.astype("U4"), "dtype <U4"),
    "bytes": (VALUES.astype("S4"), r"dtype \|S4"),
    "complex": (VALUES.astype(np.complex64), "dtype complex64"),
    "long double": (VALUES.astype(np.longdouble), "dtype float128"),
    "uint32": (np.ones(VALUES.shape, np.uint32), "dtype uint32"),
    "dates": (np.zeros(VALUES.shape, "datetime64[s]"), "dtype datetime64"),
    "records": (np.zeros(VALUES.shape, [("x", "f4")]), r"dtype \[\('x'"),
    "a set": ({1.0}, r"is \{1.0\}"),
    "a generator": ((v for v in VALUES), "is <generator"),
    "array.array": (standard_array("f", [1]), r"is array\('f'"),
}
UNREADABLE_LISTS = {
    "ragged": ([[1.0], [1.0, 2.0]], "inhomogeneous"),
    "with None": ([1.0, None], "dtype object"),
    "of text": (["1.5"], "dtype <U3"),
    "of complex numbers": ([1j], "dtype complex128"),
    "of masked arrays": (list(np.ma.masked_less(VALUES, 0)), "masked array"),
    "in itself": (nested_in_itself(), "more than 9"),
}


def network(x):
    return phi.relu(phi.matmul(x, WEIGHTS))


def sum_of_squares(x):
    return phi.sum(phi.multiply(x, x))


def pushed(grads):
    table = np.zeros((3, 4), np.float32)
    phi.push_sparse(table, [[0, 1, 2], [0, 1, 2]], grads, -1)
    return table


NETWORK_RESULT = np.maximum(VALUES @ WEIGHTS, 0)
# Each way in, and its result for VALUES.
ENTRIES = {
    "eager": (network, NETWORK_RESULT),
    "in a list": (lambda x: phi.concat([VALUES, x]), np.concatenate([VALUES] * 2)),
    "an extra": (lambda x: phi.conv1d(VALUES, np.zeros((3, 3, 1), "f"), ResidualData=x), VALUES),
    "constant": (lambda x: network(phi.constant(x)), NETWORK_RESULT),
    "run": (lambda x: phi.capture(network, VALUES).run({"x": x})["out"], NETWORK_RESULT),
    "example": (lambda x: phi.capture(network, x).run({"x": VALUES})["out"], NETWORK_RESULT),
    "captured": (lambda x: phi.capture(lambda y: y + x, VALUES).run({"y": x})["out"], 2 * VALUES),
    "grad": (phi.grad(sum_of_squares), 2 * VALUES),
    "saved": (lambda x: phi.grad(lambda y: phi.sum(y * x))(VALUES), VALUES),
    "cotangent": (lambda x: phi.vjp(lambda y: y * 3, VALUES)[1](x)[0], 3 * VALUES),
    "pushed": (pushed, VALUES.sum(0)),
}


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("kind", READABLE)
def test_any_arrangement_gives_the_same_result(backend, kind, entry):
    call, want = ENTRIES[entry]
    given = READABLE[kind](VALUES)
    assert_array_equal(call(given), want, strict=True)
    assert_array_equal(phi.Tensor(given), VALUES)


@pytest.mark.parametrize("entry", ENTRIES)
@pytest.mark.parametrize("kind", UNREADABLE)
def test_what_is_no_tensor_is_refused_with_the_cause(kind, entry):
    given, cause = UNREADABLE[kind]
    with pytest.raises(phi.ArgumentTypeError, match=cause):
        ENTRIES[entry][0](given)


# To grad, a list is a nest of arguments.
@pytest.mark.parametrize("entry", [entry for entry in ENTRIES if entry != "grad"])
@pytest.mark.parametrize("kind", UNREADABLE_LISTS)
def test_a_list_that_is_no_tensor_is_refused_with_the_cause(kind, entry):
    given, cause = UNREADABLE_LISTS[kind]
    with pytest.raises(phi.Error, match=cause):
        ENTRIES[entry][0](given)


@pytest.mark.parametrize("entry", [e for e in ENTRIES if e not in ("constant", "example", "grad")])
def test_lists_take_the_dtype_of_their_company(entry):
    call, want = ENTRIES[entry]
    assert_array_equal(call(VALUES.tolist()), want, strict=True)


@pytest.mark.parametrize("entry", ENTRIES)
def test_float64_is_never_narrowed_in_silence(entry):
    call, want = ENTRIES[entry]
    # Nothing of float32 meets it; it takes the result's dtype; `*` widens the float32.
    if entry in ("grad", "cotangent", "saved"):
        assert_array_equal(call(VALUES.astype(np.float64)), want)
        return
    with pytest.raises(phi.ArgumentTypeError, match=r"float64.*float32|float32.*float64"):
        call(VALUES.astype(np.float64))


@pytest.mark.parametrize("three", [3, 3.0, np.float32(3), np.array(3, ">f4"), np.float64(3)])
def test_scalars(backend, three):
    assert_array_equal(phi.multiply(VALUES, three), 3 * VALUES, strict=True)
    assert_array_equal(phi.scale(VALUES, three), 3 * VALUES, strict=True)
    assert phi.constant(three).item() == 3
    assert phi.capture(phi.square, np.float32(0)).run({"x": float(three)})["out"] == 9


def a_case_of(op):
    dtypes = {kernel.dtype for kernel in phi.kernels(op) if kernel.backend == "cpu"}
    in_order = [dtype for dtype in ("float32", "int32", "uint8", "bool") if dtype in dtypes]
    return make_case(op, 0, 0, next(d for d in in_order if references_for(op, d)))


def every_other_first_axis(x):
    return np.broadcast_to(x[:1], x.shape) if x.ndim else x


def test_every_operator_reads_a_broadcast_as_it_reads_its_copy(backend):
    """The conformance cases have all other strides, but none of 0."""
    for op in phi.operators():
        case = a_case_of(op)
        if case.reference.random:
            continue
        views = map_tensors(case.arguments, lambda _, x: every_other_first_axis(x))
        with quietly():
            got = observe(op, views).outputs
            want = observe(op, map_tensors(views, lambda _, x: x.copy())).outputs
        for name in want:
            lists = (v[name] if isinstance(v[name], list) else [v[name]] for v in (got, want))
            for a, b in zip(*lists, strict=True):
                assert_allclose(a.astype(float), b.astype(float), 1e-4, 1e-4, err_msg=str(case))


def test_true_may_be_any_byte_but_0(backend):
    """As in the arrays of Pillow's 1-bit images."""
    raw = np.array([0, 255, 2, 1, 0, 128] * 7, np.uint8)
    mask, plain = raw.view(bool), raw != 0
    assert_array_equal(phi.cast(mask, "float32"), plain.astype(np.float32))
    assert_array_equal(phi.cast(mask, "uint8"), plain.astype(np.uint8))
    assert_array_equal(phi.logical_not(mask), ~plain)
    assert_array_equal(phi.logical_and(mask, mask[::-1]), plain & plain[::-1])
    assert_array_equal(phi.where(mask, np.float32(1), np.float32(0)), plain)
    assert np.all(phi.equal(mask, plain)) and phi.sum(mask) == 28 and phi.all(mask[1:4])


@pytest.mark.parametrize("kind", SHARED)
def test_a_push_reaches_the_callers_table(backend, kind):
    table, moment = SHARED[kind](VALUES[0]), SHARED[kind](np.zeros((3, 4), np.float32))
    phi.push_sparse(table, [2], np.full((1, 4), 3, "f"), 1, optimizer="adagrad", moment=moment)
    assert_allclose(table, VALUES[0] - [[0], [0], [1]], atol=1e-6)
    assert_array_equal(moment, [[0] * 4, [0] * 4, [9] * 4])


@pytest.mark.parametrize("kind", [*COPIED, *READ_ONLY, "list", "masked", "__array__"])
def test_a_table_that_cannot_be_updated_is_refused(kind):
    ones = np.ones((3, 4), np.float32)
    table = (READABLE | {"list": np.ndarray.tolist, "masked": np.ma.array})[kind](ones.copy())
    cause = "masked array" if kind == "masked" else "cannot be updated in place"
    with pytest.raises(phi.Error, match=f"table .*{cause}"):
        phi.push_sparse(table, [2], ones[:1], 1)
    assert_array_equal(table, ones)


@pytest.mark.unsanitized
@pytest.mark.parametrize("entry", ENTRIES)
def test_pytorch_tensors(entry):
    torch = pytest.importorskip("torch")
    call, want = ENTRIES[entry]
    x = torch.tensor(VALUES)
    for readable in x, x[0].expand(2, 3, 4), x.permute(2, 1, 0).contiguous().permute(2, 1, 0):
        assert_array_equal(call(readable), want)
    for unreadable, cause in [
        (x.clone().requires_grad_(), "detach"),
        (torch.nn.Parameter(x), "detach"),
        (x.to_sparse(), "strided"),
        (x.to("meta"), "meta"),
        (x.to(torch.complex64), "another dtype"),
        (torch.complex(x, -x).conj().imag, "resolve_neg"),
    ]:
        with pytest.raises(phi.Error, match=cause):
            call(unreadable)
