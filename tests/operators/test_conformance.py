from itertools import pairwise

import pytest

import phi_kernels as phi


def rows_by_backend(output):
    """{backend: {operator: cases that passed}}"""
    blocks = [block.splitlines() for block in output.split("\n\n")]
    return {
        heading[0].split()[0]: {row.split()[0]: int(row.split()[2]) for row in table[1:]}
        for heading, table in pairwise(blocks)
        if table[0].startswith("operator ")
    }


def test_everything_registered_conforms(phi_command):
    done = phi_command("conform", "--seed", 1, "--verbose")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "no case of" not in done.stdout
    passed = rows_by_backend(done.stdout)
    for op in phi.operators():
        for backend in {kernel.backend for kernel in phi.kernels(op)} & {"cpu", "onednn"}:
            assert passed[backend][op] >= 5, (op, backend)


@pytest.mark.unsanitized
@pytest.mark.parametrize(("isa", "seed"), [("AVX2", 2), ("SSE41", 3)])
def test_onednn_conforms_on_a_lower_instruction_set(phi_command, isa, seed):
    words = "--backend", "onednn", "--seed", seed, "--cases", 8
    done = phi_command("conform", *words, ONEDNN_MAX_CPU_ISA=isa)
    assert done.returncode == 0, done.stdout + done.stderr
    assert isa.lower() in done.stdout.splitlines()[0]


def test_a_thread_limit_below_the_thread_count(run_python):
    run_python(
        """
        from phi_kernels.conformance import check, make_case
        phi.set_num_threads(4)
        assert phi.get_num_threads() == 1
        for op in ("conv2d", "conv2d_grad"):
            for number in range(60):
                result = check(make_case(op, 0, number))
                assert result.verdict != "failed", result
        """,
        OMP_THREAD_LIMIT="1",
    )


def test_the_gradient_of_a_strided_pointwise_filter_with_few_channels(run_python):
    run_python("""
        for channels in list(range(1, 18)) * 5:
            x, w = np.ones((3, channels, 16, 16), "f"), np.ones((2, channels, 1, 1), "f")
            assert np.all(phi.conv2d_grad(x, w, np.ones((3, 2, 8, 8), "f"), 2).filter_grad == 192)
        """)


def test_a_depthwise_residual_on_sse41(run_python):
    run_python(
        """
        x = np.ones((2, 17, 6, 6), "f")
        with phi.backend("onednn", fallback=False):
            y = phi.conv2d(x, np.ones((17, 1, 1, 1), "f"), groups=17, ResidualData=x)
        assert np.all(y == 2)
        """,
        ONEDNN_MAX_CPU_ISA="SSE41",
    )


def test_unaligned_inputs_on_sse41(run_python):
    run_python(
        """
        for channels in (8, 9, 12, 16):
            x = np.ones(1 + 16 * channels, "f")[1:].reshape(1, 4, 4, channels)
            assert np.all(phi.pool2d(x, 2, pooling_type="avg", data_format="NHWC") == 1)
            assert np.all(phi.pool3d(x[None], 1, pooling_type="avg", data_format="NDHWC") == 1)
        w, bias = np.ones((8, 3, 1, 1), "f"), np.ones(9, "f")[1:]
        y = phi.conv2d(w[:1], w, Bias=bias, ResidualData=np.ones((1, 8, 1, 1), "f"))
        assert np.all(y == 5)
        """,
        ONEDNN_MAX_CPU_ISA="SSE41",
    )
