"""Keeps the digits of log(sum(exp(x - max(x)))), which is log(1 + small) for a confident row."""

from __future__ import annotations

from phi_kernels.programs.passes.matching import as_list, is_float
from phi_kernels.programs.schedule import Schedule, producer
from phi_kernels.programs.steps import Step, Value


def use_log1p(schedule: Schedule, step: Step) -> Value | None:
    total = schedule.sole_producer(step[0], "sum") if step.op == "log" else None
    powers = producer(total[0], "exp") if total else None
    minus = producer(powers[0], "subtract") if powers else None
    top = producer(minus[1], "max") if minus else None
    if not (total and powers and minus and top and top[0] is minus[0] and top["keepdim"]):
        return None
    axes, keepdim = as_list(total["axis"] or []), total["keepdim"]
    is_plain = is_float(step.out) and total.out.dtype == powers.out.dtype and powers.out.size
    if not is_plain or as_list(top["axis"] or []) != axes or schedule.target.place != "cpu":
        return None
    # Each maximum adds exactly 1, so they are counted apart from the small terms.
    shifted, emit = minus.out, schedule.emit
    is_top = emit("equal", shifted, emit("full_like", top.out, 0))
    small = emit("sum", emit("where", is_top, shifted, powers.out), axes, keepdim=keepdim)
    tops = emit("sum", emit("cast", is_top, shifted.dtype.name), axes, keepdim=keepdim)
    return emit("log1p", emit("add", small, emit("scale", tops, 1, -1)), replaces=[total, step])
