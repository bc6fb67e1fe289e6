"""Stands in for the two programs that a Mesos agent starts, which Apache's package lacks.

It runs and kills command tasks, with no health checks, task groups, URIs or images.
"""

import base64
import http.client
import json
import os
import signal
import subprocess
import sys
import threading
import time
import uuid
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def post(address: str, path: str, body: Json, more: Json | None = None) -> http.client.HTTPResponse:
    connection = http.client.HTTPConnection(address)
    headers = {"Content-Type": "application/json", "Accept": "application/json", **(more or {})}
    connection.request("POST", path, json.dumps(body), headers)
    return connection.getresponse()


def spawn(command: Json, environment: Json, base: Json, **options: Any) -> subprocess.Popen[Any]:
    variables = {it["name"]: it.get("value", "") for it in environment.get("variables", [])}
    options["env"] = {"PATH": os.defpath, **base, **variables}
    program = command["value"]
    if command.get("shell", True):
        return subprocess.Popen(["sh", "-c", program], **options)
    return subprocess.Popen(command.get("arguments") or [program], executable=program, **options)


def containerizer() -> None:
    """Waits for the agent's word, runs the executor, and leaves its wait status behind."""

    def flag(name: str) -> str:
        return os.environ[f"MESOS_CONTAINERIZER_{name}"]

    os.close(int(flag("PIPE_WRITE")))
    if not os.read(int(flag("PIPE_READ")), 1):
        sys.exit(1)
    info = json.loads(flag("LAUNCH_INFO"))
    place = info.get("working_directory")
    child = spawn(info["command"], info.get("environment", {}), {}, cwd=place)
    Path(flag("RUNTIME_DIRECTORY"), "status").write_text(str(os.waitpid(child.pid, 0)[1]))


class Executor:
    """Runs one task, and reports on it over the agent's executor API."""

    def __init__(self) -> None:
        self.child: subprocess.Popen[Any] | None = None
        self.is_killed = False
        self.last_uuid = fresh_uuid()

    def send(self, kind: str, body: Json) -> http.client.HTTPResponse:
        agent, address = os.environ["MESOS_SLAVE_PID"].split("@")
        call = {
            "type": kind,
            kind.lower(): body,
            "framework_id": {"value": os.environ["MESOS_FRAMEWORK_ID"]},
            "executor_id": {"value": os.environ["MESOS_EXECUTOR_ID"]},
        }
        return post(address, f"/{agent}/api/v1/executor", call)

    def update(self, task: Json, state: str, token: str) -> None:
        status = {"task_id": task["task_id"], "state": state, "uuid": token}
        status.update(source="SOURCE_EXECUTOR", timestamp=time.time())
        self.send("UPDATE", {"status": status})

    def launch(self, task: Json) -> None:
        self.update(task, "TASK_STARTING", fresh_uuid())
        command = task["command"]
        child = spawn(command, command.get("environment", {}), dict(os.environ), process_group=0)
        self.child = child
        self.update(task, "TASK_RUNNING", fresh_uuid())

        def watch() -> None:
            end = "TASK_FAILED" if child.wait() else "TASK_FINISHED"
            self.update(task, "TASK_KILLED" if self.is_killed else end, self.last_uuid)

        threading.Thread(target=watch, daemon=True).start()

    def kill(self) -> None:
        if self.child and self.child.returncode is None:
            self.is_killed = True
            os.killpg(self.child.pid, signal.SIGKILL)

    def run(self) -> None:
        events = self.send("SUBSCRIBE", {})
        try:
            while size := events.readline():
                event = json.loads(events.read(int(size)))
                if event["type"] == "LAUNCH":
                    self.launch(event["launch"]["task"])
                elif event["type"] in ("KILL", "SHUTDOWN"):
                    if not self.child:
                        return
                    self.kill()
                elif event.get("acknowledged", {}).get("uuid") == self.last_uuid:
                    return
        finally:
            self.kill()


def fresh_uuid() -> str:
    return base64.b64encode(uuid.uuid4().bytes).decode()


if __name__ == "__main__":
    {"containerizer": containerizer, "executor": Executor().run}[sys.argv[1]]()
