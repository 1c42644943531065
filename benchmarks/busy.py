"""A command's CPU time beside one busy process a core, against that on an idle machine.

python benchmarks/busy.py
"""

import os
import subprocess
import sys
import time
from contextlib import ExitStack

from tables import heading, row

COMMAND = "measure --quantity mi --n 12 --noise 0.15 --replicates 16 --device cpu"
SETTINGS = {"the default": {}, "`OMP_NUM_THREADS=1`": {"OMP_NUM_THREADS": "1"}}


def timed(variables, busy):
    """Wall seconds and CPU seconds."""
    with ExitStack() as afterwards:
        for _ in range(busy):
            other = afterwards.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: 0"]))
            afterwards.callback(other.kill)
        arguments, start = [sys.executable, "-m", "studyrun", *COMMAND.split()], time.perf_counter()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(arguments, env=os.environ | variables, **quiet)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return time.perf_counter() - start, usage.ru_utime + usage.ru_stime


heading(f"`studyrun {COMMAND}`: wall, CPU", "threads", "idle", "busy", "CPU, busy over idle")
for name, variables in SETTINGS.items():
    idle, busy = (timed(variables, others) for others in (0, os.process_cpu_count()))
    cells = (f"{wall:.1f} s, {cpu:.1f} s" for wall, cpu in (idle, busy))
    row(name, *cells, f"{busy[1] / idle[1]:.2f}×")
