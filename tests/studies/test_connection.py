"""Starting and ending Ray inside a program that has other things to do."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
import gc, threading
from studyrun.runtime.connection import connected

def drop_in_cycles():
    while references and not ended.wait(0.001):
        cycle = [references.pop(), [[] for _ in range(5000)]]  # enough to set off a collection
        cycle.append(cycle)

ended = threading.Event()
with connected(None, ["prints_its_home"]):
    import ray

    references = [ray.put(number) for number in range(1000)]
    threading.Thread(target=drop_in_cycles).start()
ended.set()
print(gc.isenabled() and 0 < len(references) < 1000)
"""


def test_modules_load_at_home_and_another_threads_garbage_does_not_end_the_process(tmp_path):
    (tmp_path / "prints_its_home.py").write_text("import pathlib\nprint(pathlib.Path.home())\n")
    command = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (0, f"{Path.home()}\nTrue\n"), done.stderr
