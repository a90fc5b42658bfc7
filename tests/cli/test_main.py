"""What all commands share."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.oldest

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


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_ends_a_command_in_silence(unbuffered, monkeypatch):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as pipe:
        ended = subprocess.run([sys.executable, "-m", "hke_jax"], stdout=pipe, stderr=subprocess.PIPE)
    assert (ended.returncode, ended.stderr) == (141, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_one_sentence():
    with Path("/dev/full").open("w") as full:
        ended = subprocess.run([sys.executable, "-m", "hke_jax"], stdout=full, stderr=subprocess.PIPE)
    assert ended.returncode == 2
    assert ended.stderr == b"hke: Cannot write the output (No space left on device); free some space.\n"
