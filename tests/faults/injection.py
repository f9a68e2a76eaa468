"""Chooses faults, and injects them one after another."""

import time

# The longest outlasts every lease, so that another replica takes the work over.
DURATIONS = (0.5, 1, 2, 4, 20)


def schedule(names, count, draw):
    """Pairs of a name and seconds. Every fault has its turn before any has another."""
    planned = []
    while len(planned) < count:
        planned += draw.sample(names, len(names))
    return [(name, draw.choice(DURATIONS)) for name in planned[:count]]


def inject(site, load, planned, draw):
    """After each fault, work has to flow again from ingest to the monitors."""
    faults = site.faults()
    for number, (name, seconds) in enumerate(planned, start=1):
        time.sleep(draw.uniform(0, 0.5))
        print(f"{number:4} {name}", end="", flush=True)
        with faults[name]():
            if seconds == max(DURATIONS) and site.can_work_through(name):
                print(f": taken over in {_seconds_to_catch_up(load):.1f} s", end="")
            else:
                print(f" for {seconds} s", end="", flush=True)
                time.sleep(seconds)
        print(f", caught up in {_seconds_to_catch_up(load):.1f} s", flush=True)
        assert not site.deployment.ended(), "A replica ended by itself"


def _seconds_to_catch_up(load):
    began = time.monotonic()
    load.wait_for_progress()
    return time.monotonic() - began
