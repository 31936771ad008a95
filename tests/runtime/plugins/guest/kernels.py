import phi_kernels as phi


def gated(x, gate, gain):
    return gain * x * (1 if gate is None else gate)


for op in ("gated", "gated_grad"):
    phi.register_kernel(op, honours=["gate", "gain"])(gated)
