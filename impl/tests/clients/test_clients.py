"""Real Mesos clients against `reckon local`. The script `run` installs them and starts this."""

import json
import os
import queue
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path
from urllib.request import urlopen

from mesoshttp.client import MesosClient  # type: ignore
from pymesos import (  # type: ignore
    MesosOperatorMasterDriver,
    MesosSchedulerDriver,
    Scheduler,
    decode_data,
    encode_data,
)

PATIENCE = 60


def task_for(offer, name):
    return {
        "name": name,
        "task_id": {"value": name},
        "agent_id": offer["agent_id"],
        "command": {"value": f"echo {name}"},
        "resources": [
            {"name": "cpus", "type": "SCALAR", "scalar": {"value": 1}},
            {"name": "mem", "type": "SCALAR", "scalar": {"value": 64}},
        ],
    }


class Clients(unittest.TestCase):
    def setUp(self):
        self.work = Path(self.enterContext(tempfile.TemporaryDirectory()))
        options = ["--port=0", "--quiet", "--resources=cpus:4;mem:1024", f"--work-dir={self.work}"]
        command = [os.environ["RECKON"], "local", *options]
        cluster = self.enterContext(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        self.addCleanup(cluster.terminate)
        self.address = cluster.stdout.readline().split("http://")[1].split()[0]
        self.states = queue.Queue()

    def cli(self, *arguments):
        config = self.work / "cli.toml"
        config.write_text(f'[master]\naddress = "{self.address}"\n')
        environment = {**os.environ, "MESOS_CLI_CONFIG": str(config)}
        command = ["mesos-cli", *arguments]
        return subprocess.check_output(command, env=environment, text=True, timeout=PATIENCE)

    def assert_finishes_and_is_listed(self, name):
        states = [self.states.get(timeout=PATIENCE) for _ in range(2)]
        self.assertEqual(states, ["TASK_RUNNING", "TASK_FINISHED"])
        [stdout] = self.work.glob(f"agent-1/sandboxes/*/{name}/*/stdout")
        self.assertEqual(stdout.read_text(), f"{name}\n")
        self.assertRegex(self.cli("task", "list", "--all"), f"{name} .*TASK_FINISHED")
        self.assertIn("TASK_FINISHED", self.cli("task", "inspect", name))
        self.assertRegex(self.cli("agent", "list"), r"agent-\d+ +localhost +True")
        self.assertRegex(self.cli("framework", "list"), r"framework-\d+ +True")

    def test_mesoshttp(self):
        client, names = MesosClient(mesos_urls=[f"http://{self.address}"]), ["from-mesoshttp"]

        def on_offers(offers):
            for offer in offers:
                if names:
                    offer.accept([task_for(offer.get_offer(), names.pop())])
                else:
                    offer.decline()

        client.on(MesosClient.OFFERS, on_offers)
        client.on(MesosClient.UPDATE, lambda update: self.states.put(update["status"]["state"]))
        threading.Thread(target=client.register, daemon=True).start()
        self.addCleanup(client.tearDown)
        self.assert_finishes_and_is_listed("from-mesoshttp")

    def test_pymesos(self):
        names, states = ["from-pymesos"], self.states

        class OneTask(Scheduler):
            def resourceOffers(self, driver, offers):
                for offer in offers:
                    if names:
                        driver.launchTasks(offer["id"], [task_for(offer, names.pop())])
                    else:
                        driver.declineOffer(offer["id"])

            def statusUpdate(self, driver, status):
                states.put(status["state"])

        driver = MesosSchedulerDriver(OneTask(), {"user": "nobody", "name": "test"}, self.address)
        driver.start()
        self.addCleanup(driver.join)
        self.addCleanup(driver.stop)
        self.assert_finishes_and_is_listed("from-pymesos")
        operator = MesosOperatorMasterDriver(self.address)
        operator.start()
        self.addCleanup(operator.join)
        self.addCleanup(operator.stop)
        self.assertTrue(operator.getHealth())
        self.assertEqual(len(operator.getAgents()["get_agents"]["agents"]), 1)

    def test_pymesos_with_its_own_executor(self):
        script = Path(__file__).with_name("pymesos_executor.py")
        executor = {
            "executor_id": {"value": "printer"},
            "command": {"value": f"exec {sys.executable} -B {script}"},
            "resources": [{"name": "cpus", "type": "SCALAR", "scalar": {"value": 0.5}}],
        }
        used, heard = [], self.states

        class OneTask(Scheduler):
            def resourceOffers(self, driver, offers):
                for offer in offers:
                    if used:
                        driver.declineOffer(offer["id"])
                        continue
                    used.append(offer)
                    task = {**task_for(offer, "job"), "command": None, "executor": executor}
                    driver.launchTasks(offer["id"], [{**task, "data": encode_data(b"hello")}])

            def statusUpdate(self, driver, status):
                heard.put(status["state"])

            def frameworkMessage(self, driver, executor_id, agent_id, data):
                heard.put(decode_data(data))

            def executorLost(self, driver, executor_id, agent_id, status):
                heard.put(executor_id)

        driver = MesosSchedulerDriver(OneTask(), {"user": "nobody", "name": "test"}, self.address)
        driver.start()
        self.addCleanup(driver.join)
        self.addCleanup(driver.stop)
        states = [heard.get(timeout=PATIENCE) for _ in range(2)]
        self.assertEqual(states, ["TASK_RUNNING", "TASK_FINISHED"])

        agent = "http://{ip}:{port}".format(**used[0]["url"]["address"])
        [listed] = json.load(urlopen(f"{agent}/state"))["frameworks"][0]["executors"]
        output = json.load(
            urlopen(f"{agent}/files/read?path={listed['directory']}/stdout&offset=0")
        )
        self.assertEqual(output["data"], "hello\n")

        place = {"executor_id": executor["executor_id"], "agent_id": used[0]["agent_id"]}
        driver.sendFrameworkMessage(**place, data=encode_data(b"ping"))
        self.assertEqual(heard.get(timeout=PATIENCE), b"PING")
        # pymesos has no method for this call.
        driver._send(
            {"type": "SHUTDOWN", "framework_id": {"value": driver.framework_id}, "shutdown": place}
        )
        self.assertEqual(heard.get(timeout=PATIENCE), executor["executor_id"])


if __name__ == "__main__":
    unittest.main()
