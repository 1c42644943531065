"""Starting and ending Ray inside a program that has other things to do."""

import subprocess
import sys

DROPS_REFERENCES_IN_A_THREAD = """
import gc, threading
from studyrun.runtime.connection import connected

def drop_in_cycles():
    while references and not ended.wait(0.001):
        cycle = [references.pop(), [[] for _ in range(5000)]]  # enough to set off a collection
        cycle.append(cycle)

ended = threading.Event()
with connected(None):
    import ray

    references = [ray.put(number) for number in range(1000)]
    threading.Thread(target=drop_in_cycles).start()
ended.set()
print(gc.isenabled())
"""


def test_a_collection_in_another_thread_does_not_end_the_process_as_ray_shuts_down():
    done = subprocess.run(
        [sys.executable, "-c", DROPS_REFERENCES_IN_A_THREAD], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "True\n"), done.stderr
