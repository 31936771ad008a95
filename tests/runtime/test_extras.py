"""An extra never outlives its call or scope, and never reaches another thread or task."""

import asyncio
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import phi_kernels as phi

X = np.full((1, 1, 1, 1), -2, np.float32)
W = np.ones((1, 1, 1, 1), np.float32)
PLAIN, RELU, ABS = -2, 0, 2


def conv(**extras):
    return phi.conv2d(X, W, **extras).item()


def backend_in_use():
    return phi.explain(phi.relu, X).backend


def test_a_keyword_lasts_for_one_call(backend):
    assert [conv(fuse_activation="relu"), conv(Bias=[5]), conv()] == [RELU, 3, PLAIN]


def test_inner_scopes_and_keywords_win(backend):
    with phi.extra_attrs(fuse_activation="relu", Bias=np.float32([1])):
        assert conv() == RELU
        with phi.extra_attrs(fuse_activation="abs"):
            assert [conv(), conv(Bias=None), conv(fuse_activation="")] == [1, ABS, -1]
        with phi.extra_attrs(fuse_activation=None):
            assert conv() == -1
        assert [conv(), conv(fuse_relu=False)] == [RELU, -1]
    assert conv() == PLAIN


def test_extras_are_gone_after_an_exception(backend):
    with pytest.raises(KeyError), phi.extra_attrs(fuse_activation="relu"), phi.backend("cpu"):
        raise KeyError
    with pytest.raises(phi.Error):
        conv(fuse_activation="relu", Bias=[1, 2])
    with pytest.raises(phi.Error):
        conv(fuse_activation="relu", Scale_in=2.0)
    assert (conv(), backend_in_use()) == (PLAIN, backend)


def test_a_scope_reaches_only_operators_that_list_the_extra():
    with phi.extra_attrs(fuse_activation="relu"):
        assert phi.add(X, X).item() == -4


def test_a_scope_never_sets_an_ordinary_argument():
    with phi.extra_attrs(is_test=True):
        result = phi.batch_norm(np.float32([[1], [3]]), [0], [1])
    assert result.saved_mean.item() == 2


def test_threads_do_not_see_each_others_scopes():
    all_inside = threading.Barrier(3, timeout=60)

    def work(activation):
        with phi.extra_attrs(fuse_activation=activation):
            all_inside.wait()
            seen = {conv() for _ in range(500)}
            all_inside.wait()
        return seen

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, ["relu", "abs", ""])) == [{RELU}, {ABS}, {PLAIN}]


def test_a_thread_that_inherits_the_context_gets_no_scope():
    with phi.extra_attrs(fuse_relu=True), phi.backend("cpu"), ThreadPoolExecutor(1) as pool:
        assert pool.submit(contextvars.copy_context().run, conv).result() == PLAIN
        assert pool.submit(contextvars.copy_context().run, backend_in_use).result() == "onednn"


@pytest.mark.parametrize("shared_context", [False, True])
def test_interleaved_tasks_keep_their_own_scopes(shared_context):
    async def work(extras, turns):
        with phi.extra_attrs(**extras):
            seen = set()
            for _ in range(turns):
                await asyncio.sleep(0)
                seen.add(conv())
        return seen, conv()

    async def main():
        context = contextvars.copy_context() if shared_context else None
        jobs = [work({"fuse_relu": True}, 2), work({"fuse_activation": "abs"}, 6), work({}, 4)]
        return await asyncio.gather(*(asyncio.create_task(job, context=context) for job in jobs))

    assert asyncio.run(main()) == [({RELU}, PLAIN), ({ABS}, PLAIN), ({PLAIN}, PLAIN)]


def test_a_task_started_in_a_scope_gets_none_of_it():
    async def child():
        return conv()

    async def main():
        with phi.extra_attrs(fuse_relu=True):
            during = await asyncio.create_task(child()), await asyncio.to_thread(conv)
            awaited_directly = await child()
            late = asyncio.create_task(child())
        return during, awaited_directly, await late

    assert asyncio.run(main()) == ((PLAIN, PLAIN), RELU, PLAIN)
    with phi.extra_attrs(fuse_relu=True):
        assert asyncio.run(child()) == PLAIN


def test_scopes_may_end_out_of_order_and_on_another_thread():
    def holding(**extras):
        with phi.extra_attrs(**extras):
            yield

    outer, inner = holding(Bias=np.float32([1])), holding(fuse_activation="abs")
    next(outer), next(inner)
    assert conv() == 1
    outer.close()
    assert conv() == ABS
    with ThreadPoolExecutor(1) as pool:
        pool.submit(inner.close).result()
    assert conv() == PLAIN


def test_a_scope_can_be_entered_again():
    scope = phi.extra_attrs(fuse_relu=True)
    with scope:
        with scope:
            assert conv() == RELU
        assert conv() == RELU
    assert conv() == PLAIN


def test_aliases():
    assert conv(fuse_relu=True) == conv(fuse_relu=True, fuse_activation="") == RELU
    assert conv(fuse_relu=False, fuse_activation="abs") == ABS
    assert conv(mkldnn_data_type="float32", use_mkldnn=True, use_onednn=True) == PLAIN
    with phi.extra_attrs(use_mkldnn=False):
        assert backend_in_use() == "cpu"
    with pytest.raises(ValueError, match=r"fuse_activation='abs'.*fuse_activation='relu'"):
        conv(fuse_relu=True, fuse_activation="abs")
    with pytest.raises(ValueError, match=r"use_onednn=False.*use_onednn=True"):
        conv(use_onednn=True, use_mkldnn=False)


def test_a_deprecated_extra_warns_at_the_callers_line():
    with pytest.warns(DeprecationWarning, match="use_quantizer is deprecated") as caught:
        assert conv(use_quantizer=True) == PLAIN
        phi.extra_attrs(use_quantizer=False)
    assert [warning.filename for warning in caught] == [__file__] * 2


def test_hints_change_nothing(backend):
    hints = dict(use_cudnn=True, exhaustive_search=True, workspace_size_MB=1, use_addto=True)
    assert conv(is_test=True, force_fp32_output=True, Scale_weights=[1.0], **hints) == PLAIN


@pytest.mark.parametrize(
    "extra", [{"Scale_out": 2}, {"Scale_weights": [0.5]}, {"Scale_in_eltwise": 2}]
)
def test_a_result_changing_extra_is_never_ignored(backend, extra):
    with pytest.raises(
        phi.UnsupportedError, match=f"conv2d.*does not implement {next(iter(extra))}"
    ):
        conv(**extra)
