"""A pymesos executor. It prints each task's data, and answers a message in capitals."""

from pymesos import Executor, MesosExecutorDriver, decode_data, encode_data  # type: ignore


class Printer(Executor):
    def launchTask(self, driver, task):
        driver.sendStatusUpdate({"task_id": task["task_id"], "state": "TASK_RUNNING"})
        print(decode_data(task["data"]).decode(), flush=True)
        driver.sendStatusUpdate({"task_id": task["task_id"], "state": "TASK_FINISHED"})

    def frameworkMessage(self, driver, data):
        driver.sendFrameworkMessage(encode_data(decode_data(data).upper()))


if __name__ == "__main__":
    MesosExecutorDriver(Printer()).run()
