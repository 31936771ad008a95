"""Threads that end leave no memory and no worker behind. Usage: short_threads.py COUNT"""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from workloads import jobs_of_sides, resident_mib, thread_count

import phi_kernels as phi

count = int(sys.argv[1])
phi.set_num_threads(2)
threading.stack_size(256 << 10)  # As small as servers make them.
jobs = jobs_of_sides([24])
for job in jobs * 3:
    job.check()
usual_threads = thread_count()


def work(number):
    with phi.profile():
        for job in jobs[number % 3 :: 3]:
            job.check()


def held_after(threads):
    for number in range(threads):
        with ThreadPoolExecutor(1) as one_thread:
            one_thread.submit(work, number).result()
    deadline = time.monotonic() + 60
    while thread_count() > usual_threads:  # OpenMP's workers end after the thread that had them.
        assert time.monotonic() < deadline, "workers have outlived their thread"
        time.sleep(0.01)
    phi.clear_cache()
    return resident_mib(), phi.cache_info().live_bytes


early, early_live = held_after(30)
late, late_live = held_after(count)
print(f"{count} short threads: {early:.1f} MiB resident before, {late:.1f} MiB after")
assert late_live == early_live and late - early < 3
