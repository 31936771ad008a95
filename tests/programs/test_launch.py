"""The launch context: its arena, its cache, threads and interrupts."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import phi_kernels as phi


def close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-4)


def live_bytes():
    gc.collect()
    return phi.cache_info().live_bytes


def test_runs_match_eager_calls_and_keep_earlier_results(small_network, normal, backend):
    network, program = small_network
    images = [normal(*shape) for shape in [(2, 3, 8, 8), (1, 3, 5, 9), (0, 3, 4, 4)] * 3]
    images += [normal(2, 8, 8, 3).transpose(0, 3, 1, 2), normal(2, 3, 8, 16)[..., ::-2]]
    results = [program.run({"x": image})["logits"] for image in images]
    for image, result in zip(images, results, strict=True):
        close(result, network(image)["logits"])
    assert program.cache_info()[:1] + program.cache_info()[-2:] == (3, 8, 3)
    assert program.explain().steps[0].kernel.startswith(backend)


def test_a_warm_run_allocates_only_its_outputs(small_network, normal):
    _, program = small_network
    feeds = {"x": normal(2, 3, 32, 32)}
    for _ in range(2):
        program.run(feeds)
    before = phi.cache_info()
    allocations = phi._native.host_allocations()
    result = program.run(feeds)["logits"]
    assert phi._native.host_allocations() == allocations + 1
    assert phi.cache_info().live_bytes - before.live_bytes == result.size * 4
    assert phi.cache_info()[:4] == before[:4]


def test_buffers_are_shared_but_never_while_live(normal):
    def function(x):
        early = phi.reshape(phi.tanh(x), [-1])  # A view, which keeps its buffer live.
        for _ in range(20):
            x = phi.tanh(x + 0.1)
        return phi.reshape(x, [-1]) + early

    x = normal(16, 64)
    program = phi.capture(function, x, optimize=False)
    for _ in range(3):
        close(program.run({"x": x})["out"], function(phi.Tensor(x)))
    assert program.cache_info().arena_bytes <= 3 * x.nbytes + 256
    buffers = program.explain().buffers
    for index, a in enumerate(buffers):
        for b in buffers[:index]:
            together = a.first_step <= b.last_step and b.first_step <= a.last_step
            assert not (together and a.offset < b.offset + b.size and b.offset < a.offset + a.size)


def test_values_that_change_a_kernels_path_change_no_result(normal):
    def function(x):
        return phi.softmax(phi.pool2d(phi.relu(x) - 1, 2)) * 2

    x = normal(2, 4, 8, 8)
    odd = x.copy()
    odd[0, 0, 0, 0], odd[1, 1, 2, 2] = np.nan, np.inf
    program = phi.capture(function, x)
    for image in (x, x, odd, odd, x, odd, x):
        close(program.run({"x": image})["out"], function(image))


def test_a_kernel_may_keep_a_buffer_or_decline_in_a_warm_run(run_python):
    run_python(
        """
        kept, moods = [], "run run keep run run decline run keep keep run run".split()

        @phi.register_kernel("softmax")
        def moody(x, axis):
            if mood == "decline":
                raise NotImplementedError
            if mood == "keep":
                kept.append((x, x.copy()))
            return np.exp(x) / np.exp(x).sum(axis, keepdims=True)

        from phi_kernels.ir.graph import Graph, Node, Ref, TensorSpec

        ops = ["tanh", "softmax", "exp", "tanh", "exp", "tanh"]
        nodes = [Node(op, (Ref(f"t{i}"),), outputs=(f"t{i + 1}",)) for i, op in enumerate(ops)]
        program = phi.Program(Graph([TensorSpec("t0")], [TensorSpec("t6")], nodes))
        for mood, x in zip(moods, np.random.default_rng(0).random((11, 2, 5), np.float32)):
            y = np.exp(np.tanh(x))
            y = np.tanh(np.exp(np.tanh(np.exp(y / y.sum(-1, keepdims=True)))))
            np.testing.assert_allclose(program.run({"t0": x})["t6"], y, rtol=1e-5)
        assert len(kept) == 3 and all(np.array_equal(*pair) for pair in kept)
        """
    )


def test_outputs_never_share_memory_with_inputs_or_weights(normal):
    x, w = normal(2, 3), normal(3)
    program = phi.capture(lambda x: (x, phi.reshape(x, [6]), phi.relu(w)), x)
    for _ in range(3):
        same, flat, constant = map(np.asarray, program.run({"x": x}).values())
        assert not np.shares_memory(same, x) and not np.shares_memory(flat, x)
        close(constant, np.maximum(w, 0))
        constant += 1


def test_lists_of_tensors_go_in_and_out(normal):
    def function(x):
        a, _, c = phi.split(phi.relu(x), [1, 2, 3], 1)
        return phi.concat([c, x, a], 1)

    program = phi.capture(function, normal(2, 6))
    for x in (normal(2, 6) for _ in range(3)):
        close(program.run({"x": x})["out"], function(x))


def test_a_failed_run_names_its_step_and_the_next_one_works(normal):
    table = normal(5, 3)
    program = phi.capture(lambda ids: phi.relu(phi.gather(table, ids)), np.array([0, 1]))
    for _ in range(3):
        with pytest.raises(phi.Error, match=r"call 0.*gather"):
            program.run({"ids": np.array([0, 99])})
        for _ in range(2):
            close(program.run({"ids": np.array([4, 2])})["out"], np.maximum(table[[4, 2]], 0))


def test_plans_share_packed_weights(normal):
    w, statistics = normal(128, 128, 3, 3), [np.abs(normal(128)) for _ in range(4)]
    program = phi.capture(
        lambda x: phi.batch_norm(phi.conv2d(x, w), *statistics, is_test=True).out,
        normal(1, 128, 6, 6),
        dynamic={"x": 0},
    ).with_extras(conv_algorithm="direct")  # Each algorithm has a packed form of its own.
    before = live_bytes()
    for batch in range(1, 13):
        program.run({"x": normal(batch, 128, 6, 6)})
    assert w.nbytes <= live_bytes() - before < 4 * w.nbytes
    program.clear_cache()
    assert live_bytes() == before


def test_the_cache_keeps_to_both_limits(small_network, normal):
    _, program = small_network
    program.set_cache_limit(plans=2)
    # A size of 1, and sizes that are equal, make a plan less general.
    for shape in [(1, 3, 4, 4), (1, 3, 1, 5), (1, 3, 6, 6), (1, 3, 5, 1), (1, 3, 7, 7)]:
        program.run({"x": normal(*shape)})
    assert (program.cache_info().plans, program.cache_info().hits) == (2, 2)
    program.set_cache_limit(plans=100, bytes=400_000)
    for side in range(30, 45):
        program.run({"x": normal(1 + side % 2, 3, side, side)})
        assert 0 < program.cache_info().arena_bytes <= 400_000
    with pytest.raises(ValueError, match="0 or more"):
        program.set_cache_limit(plans=-1)


@pytest.mark.unsanitized
def test_memory_levels_off_over_2000_sizes(run_python):
    report = run_python(
        """
        w = np.ones((8, 3, 3, 3), np.float32)
        network = lambda x: phi.pool2d(phi.relu(phi.conv2d(x, w)), global_pooling=True)
        program = phi.capture(network, np.ones((1, 3, 8, 8), np.float32), dynamic={"x": [2, 3]})
        program.set_cache_limit(bytes=1 << 20)
        sizes = [(h, w) for h in range(20, 70) for w in range(20, 60)]
        for count, index in enumerate(np.random.default_rng(0).permutation(len(sizes)), 1):
            feeds = {"x": np.ones((1, 3, *sizes[index]), np.float32)}
            for _ in range(2):
                assert program.run(feeds)["out"].tolist() == [[[[27]]] * 8]
            assert program.cache_info().arena_bytes <= 1 << 20
            if count % 500 == 0:
                resident = int(open("/proc/self/statm").read().split()[1]) * 4096
                print(phi.cache_info().live_bytes, resident)
        """,
        OMP_NUM_THREADS="1",
    )
    live, resident = np.array([line.split() for line in report.splitlines()], int).T
    assert len(live) == 4 and live.max() < (1 << 20) + (64 << 10)
    assert resident[-1] - resident[0] < 8 << 20


def test_threads_share_one_program(small_network, normal):
    network, program = small_network
    program.set_cache_limit(plans=2)
    images = [normal(1, 3, 24 + index % 3, 24) for index in range(12)]
    expected = [network(image)["logits"] for image in images]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda image: program.run({"x": image})["logits"], images * 8))
    close(np.array(results), np.array(expected * 8))


def test_no_scope_changes_what_a_program_computes(normal):
    x, w = normal(1, 2, 4, 4), normal(2, 2, 1, 1)
    function = lambda x: phi.conv2d(x, w) + phi.conv2d(w, w).numpy().sum()  # noqa: E731
    program = phi.capture(function, x)
    with phi.backend("cpu"), phi.extra_attrs(fuse_activation="relu"), phi.autocast():
        found = program.run({"x": x})["out"]
    close(found, function(x))
    close(program.run({"x": x})["out"], found)
    assert program.cache_info().plans == 2
    plain = phi.conv2d(x, w).numpy()
    activated = program.with_extras(fuse_activation="abs").run({"x": x})["out"]
    close(activated, found.numpy() - plain + np.abs(plain))
    wide = phi.capture(phi.softmax, np.ones(3))
    with phi.backend("onednn", fallback=False), pytest.raises(phi.Error, match="fallback=False"):
        wide.run({"x": np.ones(3)})


@pytest.mark.parametrize("is_loaded", [False, True])
def test_hints_in_a_scope_reach_a_program_and_its_cached_plans(normal, tmp_path, is_loaded):
    x, w = normal(1, 16, 16, 16), normal(16, 16, 3, 3)
    program = phi.capture(lambda x: phi.conv2d(x, w), x)
    if is_loaded:
        program.save(tmp_path / "net.phi")
        program = phi.load(tmp_path / "net.phi")

    def bits(program):
        return program.run({"x": x})["out"].numpy().tobytes()

    names = ("direct", "winograd2")
    wanted = {name: bits(program.with_extras(conv_algorithm=name)) for name in names}
    assert wanted["direct"] != wanted["winograd2"]
    for name in names * 2:
        with phi.extra_attrs(conv_algorithm=name, fuse_residual_connection=True):
            assert bits(program) == wanted[name]
            assert name in str(program.explain())
            assert bits(program.with_extras(conv_algorithm="direct")) == wanted["direct"]
    assert program.cache_info().plans == 2
    with phi.extra_attrs(use_onednn=False):
        assert program.explain().steps[0].kernel.startswith("cpu")
        with phi.extra_attrs(use_onednn=None):
            assert program.explain().steps[0].kernel.startswith("onednn")


def test_with_extras_takes_aliases(normal):
    x = normal(1, 2, 4, 4)
    program = phi.capture(lambda x: phi.conv2d(x, np.ones((1, 2, 1, 1), np.float32)), x)
    found = program.with_extras(fuse_relu=True).run({"x": x})["out"]
    close(found, np.maximum(x.sum(1, keepdims=True), 0))


def test_ctrl_c_stops_a_run_between_operators(run_python):
    """Were signals seen only after the run, its last operator would raise its own error."""
    run_python(
        """
        import signal
        from phi_kernels.ir.graph import Graph, Node, Ref, TensorSpec

        count = 400
        nodes = [Node("matmul", (Ref(f"t{i}"), Ref("t0")), outputs=(f"t{i + 1}",))
                 for i in range(count)]
        nodes.append(Node("gather", (Ref(f"t{count}"), np.array([-9999])), outputs=("y",)))
        program = phi.Program(Graph([TensorSpec("t0")], [TensorSpec("y")], nodes))
        feeds = {"t0": np.eye(1500, dtype=np.float32)}

        def interrupt(*_):
            if program.cache_info().plans:
                signal.setitimer(signal.ITIMER_REAL, 0)
                raise KeyboardInterrupt

        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, 0.1, 0.1)
        try:
            program.run(feeds)
        except KeyboardInterrupt as error:
            assert error.__context__ is None
        else:
            raise AssertionError
        """
    )
