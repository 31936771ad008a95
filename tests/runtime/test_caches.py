import gc
import pickle

import ml_dtypes
import numpy as np

import phi_kernels as phi


def test_everything_held_is_shown_and_freed(normal):
    x, w = normal(1, 32, 40, 40), phi.constant(normal(32, 32, 3, 3))
    half = phi.constant(normal(40, 40).astype(ml_dtypes.bfloat16))
    program = phi.capture(lambda x: phi.softmax(phi.conv2d(phi.tanh(x), w)), x)

    def results(program):
        return [
            np.array(result, np.float32)
            for result in (
                phi.conv2d(x, w),
                phi.conv2d(x, w, conv_algorithm="onednn"),
                phi.matmul(x.astype(half.dtype), half),
                *[program.run({"x": x})["out"] for _ in range(3)],
            )
        ]

    gc.collect()
    phi.clear_cache()
    empty = phi.cache_info()
    assert (empty.entries, empty.packed_forms, empty.plans, empty.arena_bytes) == (0, 0, 0, 0)

    first = results(program)
    held = phi.cache_info()
    assert held.entries > 0 and held.packed_forms >= 2 and held.plans == 1
    assert held.arena_bytes == program.cache_info().arena_bytes > 0
    assert held.live_bytes >= empty.live_bytes + held.arena_bytes + 2 * w.size * 4

    phi.clear_cache()
    assert repr(phi.cache_info()) == repr(empty)
    for again, expected in zip(results(program), first, strict=True):
        np.testing.assert_array_equal(again, expected)

    del program
    gc.collect()
    assert phi.cache_info().plans == 0


def test_cache_info_unpacks_into_six_and_pickles_whole():
    entries, *_, pooled_bytes = info = phi.cache_info()
    assert (len(info), entries, pooled_bytes) == (6, info.entries, info.pooled_bytes)
    info.plans = 7
    assert "plans=7" in repr(pickle.loads(pickle.dumps(info)))
