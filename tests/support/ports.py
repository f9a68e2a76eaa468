import os
import random
import socket
from contextlib import ExitStack, suppress

# Below the range that the system hands to outgoing connections, which could take a chosen port.
# Two test processes keep to a half each, or one could take a port before the other listens on it.
HALF = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")) % 2
CANDIDATES = range(12000 + 10000 * HALF, 21900 + 10000 * HALF)


def free_ports(count):
    """The first of `count` consecutive free ports on loopback."""
    while True:
        first = random.SystemRandom().choice(CANDIDATES)
        with suppress(OSError), ExitStack() as held:
            for port in range(first, first + count):
                held.enter_context(socket.create_server(("127.0.0.1", port)))
            return first
