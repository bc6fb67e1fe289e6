"""A resource provider with one RAW disk, on the agent of mesos.py's cluster, until it is killed.

Usage: mesos_provider.py HOST:PORT. It prints a line once the master has the disk.
"""

import json
import sys
import time

from mesos_executor import Json, fresh_uuid, post

PATH = "/slave(1)/api/v1/resource_provider"


def main(address: str) -> None:
    info = {"type": "reckon.test", "name": "disk"}
    events = post(
        address, PATH, {"type": "SUBSCRIBE", "subscribe": {"resource_provider_info": info}}
    )
    stream = {"Mesos-Stream-Id": events.getheader("Mesos-Stream-Id", "")}
    provider: Json = {}

    def send(kind: str, body: Json) -> None:
        post(
            address,
            PATH,
            {"type": kind, "resource_provider_id": provider, kind.lower(): body},
            stream,
        )

    while size := events.readline():
        event = json.loads(events.read(int(size)))
        if event["type"] == "SUBSCRIBED":
            provider = event["subscribed"]["provider_id"]
            disk = {
                "name": "disk",
                "type": "SCALAR",
                "scalar": {"value": 5000},
                "provider_id": provider,
                "disk": {"source": {"type": "RAW", "profile": "standard"}},
            }
            send(
                "UPDATE_STATE",
                {"resources": [disk], "resource_version_uuid": {"value": fresh_uuid()}},
            )
            while b'"RAW"' not in post(address, "/api/v1", {"type": "GET_AGENTS"}).read():
                time.sleep(0.05)
            print("ready", flush=True)
        elif event["type"] == "PUBLISH_RESOURCES":
            uuid = event["publish_resources"]["uuid"]
            send("UPDATE_PUBLISH_RESOURCES_STATUS", {"uuid": uuid, "status": "OK"})


if __name__ == "__main__":
    main(sys.argv[1])
