"""Waiting for processes that apo should have ended."""

import time
from contextlib import suppress

import psutil


def all_end(pids):
    """`pids` is a text of ids."""
    for pid in map(int, pids.split()):
        with suppress(psutil.NoSuchProcess):
            deadline = time.monotonic() + 20
            while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.01)
    return bool(pids)
