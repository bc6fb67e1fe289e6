"""Real Mesos clients against `reckon local`. The script `run` installs them and starts this."""

import os
import queue
import subprocess
import tempfile
import threading
import unittest
from pathlib import Path

from mesoshttp.client import MesosClient  # type: ignore
from pymesos import MesosOperatorMasterDriver, MesosSchedulerDriver, Scheduler  # type: ignore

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


if __name__ == "__main__":
    unittest.main()
