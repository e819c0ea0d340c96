"""The subprocess of a `CodeFlareClient`. It receives requests over a pipe and calls the SDK's public API."""

import io
import sys
from contextlib import redirect_stdout
from multiprocessing.connection import Connection
from typing import Any

import codeflare_sdk
from kubernetes import client


class SdkServer:
    def __init__(self, credentials: dict[str, Any], namespace: str) -> None:
        configuration = client.Configuration()
        for name, value in credentials.items():
            setattr(configuration, name, value)
        codeflare_sdk.set_api_client(client.ApiClient(configuration))
        self._namespace = namespace
        self._clusters: dict[str, Any] = {}

    def start_cluster(self, head_tolerations: list[dict[str, Any]], **configuration: Any) -> None:
        configuration["head_tolerations"] = [client.V1Toleration(**toleration) for toleration in head_tolerations]
        cluster = codeflare_sdk.Cluster(codeflare_sdk.ClusterConfiguration(namespace=self._namespace, **configuration))
        self._clusters[configuration["name"]] = cluster
        # The default timeout waits five minutes for a certificate that only OpenShift AI issues.
        cluster.apply(timeout=0)

    def shut_down_cluster(self, name: str) -> None:
        self._clusters[name].down()

    def is_ready(self, name: str) -> bool:
        return bool(self._clusters[name].status(print_to_console=False)[1])

    def list_queues_by_flavor(self, flavor: str) -> list[str]:
        return [queue["name"] for queue in codeflare_sdk.list_local_queues(self._namespace, flavors=[flavor])]


def main() -> None:
    connection = Connection(int(sys.argv[1]))
    server = SdkServer(*connection.recv())
    while True:
        method_name, arguments = connection.recv()
        with redirect_stdout(io.StringIO()) as output:
            result = getattr(server, method_name)(**arguments)
        connection.send((result, output.getvalue()))


if __name__ == "__main__":
    main()
