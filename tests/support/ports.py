import random
import socket
from contextlib import ExitStack, suppress

# Below the range that the system hands to outgoing connections, which could take a chosen port.
CANDIDATES = range(12000, 32000)


def free_ports(count):
    """The first of `count` consecutive free ports on loopback."""
    while True:
        first = random.SystemRandom().choice(CANDIDATES)
        with suppress(OSError), ExitStack() as held:
            for port in range(first, first + count):
                held.enter_context(socket.create_server(("127.0.0.1", port)))
            return first
