"""The reader-writer lock. Each instance opens the lock anew, as another process would."""

import threading

from kernelgate.case.lock import ReadWriteLock
from support.project import eventually


def test_a_waiting_writer_stops_new_readers_and_outlasts_the_current_ones(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    first, second, writer = (ReadWriteLock("lock", 0o700) for _ in range(3))
    waits = []

    def read(lock):
        return lock.acquire(exclusive=False, timeout=0, before_waiting=lambda: waits.append(lock))

    assert (read(first), read(second), waits) == (True, True, [])
    second.release()
    assert not first.writer_is_waiting()
    writing = threading.Thread(target=lambda: writer.acquire(exclusive=True), daemon=True)
    writing.start()
    assert eventually(first.writer_is_waiting)
    assert (read(second), waits, writing.is_alive()) == (False, [second], True)
    first.release()
    writing.join()
    assert not read(second)
    writer.release()
    assert read(second)
    for lock in (first, second):
        lock.remove()
    assert not list(tmp_path.iterdir())
