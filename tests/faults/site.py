"""A deployment with everything that it stands on, and the faults that can befall it."""

import signal
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tests.faults.disk import Disk, mounted_on
from tests.support import postgres
from tests.support.deployment import Deployment
from tracewatch_analytics.storage.full_disk import CHECK_EVERY_SECONDS

SETTINGS = {
    "alert_allowed_networks": "127.0.0.1",
    # So that the spans which follow a root are late ones.
    "trace_quiet_seconds": 0.1,
}


@dataclass
class Site:
    deployment: Deployment
    disk: Disk | None
    cluster: postgres.Cluster | None

    def faults(self):
        """By name. Each gives a block during which the fault lasts."""
        faults = {"kill everything": self.killed}
        for replica in self.deployment.replicas:
            faults[f"kill {replica.name}"] = partial(self.killed, replica)
            faults[f"stall {replica.name}"] = partial(self.stalled, replica)
        if self.cluster:
            faults["restart PostgreSQL"] = self._postgres_down
        if self.disk:
            faults["fill the disk"] = self._disk_full
        return faults

    def can_work_through(self, fault):
        """Whether it befalls one replica, which has a twin."""
        replicas = self.deployment.replicas
        return bool(self.cluster) and any(fault.endswith(replica.name) for replica in replicas)

    @contextmanager
    def killed(self, *replicas):
        self.deployment.kill(*replicas)
        yield
        self.deployment.start()

    @contextmanager
    def stalled(self, *replicas):
        for replica in replicas:
            replica.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            for replica in replicas:
                replica.process.send_signal(signal.SIGCONT)

    @contextmanager
    def _postgres_down(self):
        """It is stopped without a checkpoint, so it recovers as it would from a crash."""
        self.cluster.stop()
        try:
            yield
        finally:
            self.cluster.start()

    @contextmanager
    def _disk_full(self):
        with self.disk.full():
            yield
        # PostgreSQL shuts down when it cannot write its log.
        if self.cluster and not self.cluster.is_running():
            self.cluster.start()
        # So does analytics, when the disk fills in the middle of a write by the embedded engine.
        time.sleep(2 * CHECK_EVERY_SECONDS)
        if not self.cluster and self.deployment.ended() == self.deployment.replicas_of("analytics"):
            print(", which analytics had to restart from", end="")
            self.deployment.start()


@contextmanager
def running_site(log_folder, clickhouse_server=None):
    """Two of each part on PostgreSQL when given a server; otherwise one on the embedded stores."""
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tracewatch-faults-")))
        root.chmod(0o755)  # PostgreSQL may run as another user.
        disk = stack.enter_context(mounted_on(root))
        settings, cluster = SETTINGS | {"data_dir": root / "data"}, None
        if clickhouse_server:
            cluster = stack.enter_context(postgres.running_cluster(postgres.find_programs(), root))
            settings["database_url"] = cluster.create_database()
            settings["clickhouse_url"] = clickhouse_server.create_database()
        deployment = Deployment(log_folder, 2 if cluster else 1, **settings)
        yield Site(stack.enter_context(deployment), disk, cluster)
