"""What all commands share."""

import subprocess
import sys

# The thread stands for a compilation that is under way.
INTERRUPTED = """
import sys, threading
from hke_jax.cli import export, main

def interrupted(values, arguments):
    threading.Thread(target=threading.Event().wait).start()
    print("So far")
    raise KeyboardInterrupt

export.main, sys.argv = interrupted, ["hke", "export"]
main.main()
"""


def test_ctrl_c_ends_a_command_without_waiting_for_work_that_cannot_be_stopped():
    stopped = subprocess.run([sys.executable, "-c", INTERRUPTED], capture_output=True, text=True, timeout=600)
    assert (stopped.returncode, stopped.stdout) == (130, "So far\n")
    assert "Every answer is saved" in stopped.stderr
