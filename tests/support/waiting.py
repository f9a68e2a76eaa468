import asyncio
import time


def eventually(read, seconds=60):
    """Calls `read` until it returns something true, for work that another process does."""
    deadline = time.monotonic() + seconds
    while not (value := read()):
        assert time.monotonic() < deadline, f"still {value!r} after {seconds} s"
        time.sleep(0.05)
    return value


async def eventually_async(read, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := await read()):
        assert time.monotonic() < deadline, f"still {value!r} after {seconds} s"
        await asyncio.sleep(0.02)
    return value
