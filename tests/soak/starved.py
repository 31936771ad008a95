"""Memory runs out at ever later points of a call: the answer is right or a MemoryError, and the
same call works afterwards. Usage: starved.py STEPS"""

import os
import resource
import sys
import traceback

import numpy as np
from workloads import MIB, jobs_of_sides

import phi_kernels as phi

RAN, REFUSED, WRONG = 0, 10, 11
steps = int(sys.argv[1])
phi.set_num_threads(2)
jobs = jobs_of_sides([60], channels=32)
jobs[0].check()


def outcome_with(job, room):
    phi.relu(np.ones(MIB, np.float32))  # It starts the workers.
    phi.clear_cache()
    with open("/proc/self/statm") as pages:
        mapped = int(pages.read().split()[0]) * os.sysconf("SC_PAGESIZE")
    usual = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (mapped + room, usual[1]))
    try:
        job.check()
        outcome = RAN
    except MemoryError:
        outcome = REFUSED
    finally:
        resource.setrlimit(resource.RLIMIT_AS, usual)
    job.check()
    return outcome


def in_child(job, room):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        os._exit(outcome_with(job, room))
    except BaseException:
        traceback.print_exc()
    os._exit(WRONG)


rooms = [int(room) for room in np.linspace(0, 2, steps) ** 2 * MIB]
outcomes = {(job.name, room): in_child(job, room) for job in jobs for room in rooms}
refused = list(outcomes.values()).count(REFUSED)
failures = {trial: status for trial, status in outcomes.items() if status not in (RAN, REFUSED)}
assert refused and not failures, failures
print(f"{len(outcomes)} calls short of memory: {refused} MemoryErrors, the others right")
