"""A brief run of the fault harness on SQLite and chDB."""

import random

from tests.faults.audit import audit, differences
from tests.faults.injection import inject
from tests.faults.load import new_load
from tests.faults.site import running_site


def test_what_was_acknowledged_is_there_once_after_kills_a_stall_and_a_full_disk(tmp_path):
    with running_site(tmp_path) as site, new_load(site.deployment, seed=1) as load:
        names = [name for name in site.faults() if "stall" not in name] + ["stall analytics 1"]
        planned = [(name, 0 if "kill" in name else 1.5) for name in names]
        with load.running():
            inject(site, load, planned, random.Random(1))
        assert audit(load) == []
        assert load.tally["retries"] > 0

        # The audit notices a loss.
        load.traces["never sent"] = load.corrections["never made"] = True
        noticed = "\n".join(differences(load))
        for what in ("listed traces", "signal's fits", "corrected fits", "corrections learned"):
            assert f"the {what}: 1 missing" in noticed
