"""Lets a command that uses one cluster after another reset the previous one, instead of starting a new one."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from rackproof.errors import InfrastructureError
from rackproof.requirements import Requirements
from rackproof.targets.base import Cluster, Target


class ClusterCache:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle_clusters: list[Cluster] = []
        self._is_enabled = False

    @contextmanager
    def keep_clusters(self) -> Iterator[None]:
        """Keep used clusters for reuse until the block ends. Outside it, each is closed after its use."""
        self._is_enabled = True
        try:
            yield
        finally:
            with self._lock:
                self._is_enabled = False
                while self._idle_clusters:
                    self._idle_clusters.pop().close()

    @contextmanager
    def use_cluster(self, target: Target, requirements: Requirements) -> Iterator[Cluster]:
        """Yield a ready cluster for `requirements`. Any thread may call this."""
        cluster, is_kept = self._acquire_cluster(target, requirements), False
        try:
            cluster.wait_until_started()
            if cluster.failure:
                raise InfrastructureError(cluster.failure)
            yield cluster
            with self._lock:
                if is_kept := self._is_enabled and requirements.dedicated_cluster:
                    self._idle_clusters.append(cluster)
        finally:
            if not is_kept:
                cluster.close()

    def _acquire_cluster(self, target: Target, requirements: Requirements) -> Cluster:
        with self._lock:
            for cluster in self._idle_clusters:
                if target.try_reset_cluster(cluster, requirements):
                    self._idle_clusters.remove(cluster)
                    return cluster
            # The new cluster takes the memory of an idle one.
            if self._idle_clusters:
                self._idle_clusters.pop().close()
        return target.open_cluster(requirements)


CLUSTER_CACHE = ClusterCache()
