"""Which of a backend's kernels is tried first is stated, and not left to the order of linking."""


def test_rival_kernels_are_tried_by_distinct_priorities(run_python):
    # In a process without other tests' plug-ins, which go first whatever their priority.
    run_python("""
        from phi_kernels import _native

        rivals = {}
        for op in phi.operators():
            for kernel, priority in _native.kernel_priorities(op):
                if kernel["backend"] in ("cpu", "onednn"):
                    rivals.setdefault((op, kernel["backend"], kernel["dtype"]), []).append(priority)
        assert len(rivals["pool2d", "onednn", "float32"]) == 2
        unstated = {key: p for key, p in rivals.items() if p != sorted(set(p), reverse=True)}
        assert not unstated, unstated
        """)
