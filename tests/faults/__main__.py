"""Injects faults under load, and then checks that nothing was lost, repeated or left locked."""

import argparse
import random
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.faults.audit import audit
from tests.faults.injection import inject, schedule
from tests.faults.load import new_load
from tests.faults.site import running_site
from tests.support import clickhouse


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("--faults", type=int, default=100, help="how many to inject")
    parser.add_argument("--database", choices=["postgres", "sqlite"], default="postgres")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--only", default="", help="keep to faults whose name holds this text")
    options = parser.parse_args()
    logs = Path(tempfile.mkdtemp(prefix="tracewatch-faults-logs-"))
    print(f"Seed {options.seed}. The services log to {logs}.", flush=True)

    with ExitStack() as stack:
        replicated = options.database == "postgres"
        server = stack.enter_context(clickhouse.running_server()) if replicated else None
        site = stack.enter_context(running_site(logs, server))
        if site.disk is None:
            print("This user may not mount a filesystem, so no disk will be filled.")
        if not (names := [name for name in site.faults() if options.only in name]):
            parser.error(f"--only fits none of: {', '.join(site.faults())}")
        load = stack.enter_context(new_load(site.deployment, options.seed))
        draw = random.Random(options.seed)
        with load.running():
            inject(site, load, schedule(names, options.faults, draw), draw)
        wrong = audit(load)

    for name, count in [("traces", len(load.traces)), *sorted(load.tally.items())]:
        print(f"{count:9,} {name}")
    print(*wrong or ["Everything that was acknowledged is there, once."], sep="\n")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
