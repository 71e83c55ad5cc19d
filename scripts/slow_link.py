"""Runs a command behind a link of a given rate and delay, for `--on exec:`.

Usage: slow_link.py MBIT_PER_SECOND ROUND_TRIP_MS COMMAND...
"""

import os
import queue
import subprocess
import sys
import threading
import time


def carry(source: int, target: int, bytes_per_second: float, delay: float) -> None:
    """Until the source ends. It then closes the target."""
    under_way: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def deliver() -> None:
        with open(target, "wb") as out:
            for due, part in iter(under_way.get, (0, b"")):
                time.sleep(max(0, due - time.monotonic()))
                out.write(part)
                out.flush()

    delivery = threading.Thread(target=deliver)
    delivery.start()
    free = 0.0
    while part := os.read(source, 1 << 16):
        free = max(free, time.monotonic()) + len(part) / bytes_per_second
        under_way.put((free + delay, part))
    under_way.put((0, b""))
    delivery.join()


def main() -> None:
    link = float(sys.argv[1]) * 1e6 / 8, float(sys.argv[2]) / 2e3
    (its_input, to_it), (from_it, its_output) = os.pipe(), os.pipe()
    command = subprocess.Popen(sys.argv[3:], stdin=its_input, stdout=its_output)
    os.close(its_input)
    os.close(its_output)
    threading.Thread(target=carry, args=(0, to_it, *link), daemon=True).start()
    carry(from_it, 1, *link)
    sys.exit(command.wait())


if __name__ == "__main__":
    main()
