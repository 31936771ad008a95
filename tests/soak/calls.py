"""Eight threads make calls while a ninth changes the shared settings. Usage: calls.py COUNT"""

import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from workloads import jobs_of_sides, resident_mib

import phi_kernels as phi

THREADS = 8
calls = int(sys.argv[1])
# Only the larger calls release the GIL, and so truly overlap.
small, large = jobs_of_sides([3, 4, 6, 9]), jobs_of_sides([23, 27])
done = threading.Event()


def work(seed):
    rng = random.Random(seed)
    for _ in range(calls // THREADS):
        rng.choice(large if rng.random() < 0.2 else small).check()


def change_settings():
    rng, changes = random.Random(0), 0
    while not done.wait(0.002):
        phi.set_num_threads(rng.choice([None, 1, 2, 3]) if changes % 50 < 5 else 1)
        if changes % 200 == 0:
            phi.set_cache_capacity(rng.choice([0, 4, 1024, 1024]))
            phi.clear_cache()
        phi.cache_info()
        changes += 1
    return changes


start = time.perf_counter()
with ThreadPoolExecutor(THREADS + 1) as pool:
    changes = pool.submit(change_settings)
    try:
        list(pool.map(work, range(THREADS)))
    finally:
        done.set()
print(
    f"{calls} calls of {len(small + large)} kinds on {THREADS} threads, beside {changes.result()} "
    f"changes of settings: none wrong, {time.perf_counter() - start:.0f} s, "
    f"{resident_mib():.0f} MiB resident"
)
