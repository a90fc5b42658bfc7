import os
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from hke_jax import Study
from hke_jax.errors import NotYetError
from hke_jax.storage.shared_folders import LEASE_SECONDS, is_shared

MOUNTS = {"/": "ext4", "/home": "nfs4", "/home/disk": "xfs", "/mnt/far": "fuse.sshfs", "/mnt/usb": "fuseblk"}


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        *((folder, True) for folder in ["/home/a", "/mnt/far/a", "/a/OneDrive - Lab/b", "/a/Dropbox (Lab)"]),
        *((folder, False) for folder in ["/home/disk/a", "/homes/a", "/mnt/usb/a", "/a/Dropbox_tickets"]),
    ],
)
def test_network_and_synced_folders_are_known(monkeypatch, folder, expected):
    mounts = [SimpleNamespace(mountpoint=point, fstype=kind, opts="rw") for point, kind in MOUNTS.items()]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: mounts)
    monkeypatch.setattr(Path, "resolve", Path.absolute)
    assert is_shared(Path(folder)) == expected


def test_one_machine_at_a_time_writes_there_and_any_may_read(tmp_path, monkeypatch, caplog):
    here = Study.create(folder := tmp_path / "Dropbox/study", 6)
    here.tell([0, 1, 2], 2)
    assert caplog.text.count("is a synced or network folder") == 1
    [lease] = folder.glob(".writer-*")
    monkeypatch.setattr("hke_jax.storage.shared_folders.HOST", "other")
    with Study.open(folder) as there:
        with pytest.raises(NotYetError, match="Another machine is writing"):
            there.tell([3, 4, 5], 2)
        assert len(there.answers()) == 1
        os.utime(lease, (time.time() - LEASE_SECONDS,) * 2)
        there.tell([3, 4, 5], 2)
    here.close()
    assert not list(folder.glob(".writer-*"))
