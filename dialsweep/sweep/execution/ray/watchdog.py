"""Outlives the driver, and ends the Ray processes that it started. Ray leaves two after kill -9.

Run as a script, with the marker and Ray's scratch folder. It waits for its input to close.
"""

import shutil
import sys
import time
from contextlib import suppress

import psutil

MARKER = "DIALSWEEP_RAY_OWNER"


def _marked(owner: str) -> list[psutil.Process]:
    processes = psutil.process_iter(["environ"])
    return [each for each in processes if (each.info["environ"] or {}).get(MARKER) == owner]


def main(owner: str, scratch: str) -> None:
    sys.stdin.read()
    for _ in range(50):  # a process may start another just before it ends
        if not (left := _marked(owner)):
            break
        for process in left:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.1)
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
