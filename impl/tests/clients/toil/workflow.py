"""A Toil workflow that fans out and in. It prints its sum, and the executors that its jobs ran in."""

import os

from toil.common import Toil  # type: ignore
from toil.job import Job  # type: ignore

SIZE = {"cores": 1, "memory": "100M", "disk": "10M"}


def square(number):
    return number * number, os.environ["MESOS_EXECUTOR_ID"]


def gather(results):
    return sum(value for value, _ in results), len({executor for _, executor in results})


def scatter(job):
    results = [job.addChildFn(square, number, **SIZE).rv() for number in range(1, 5)]
    return job.addFollowOnFn(gather, results, **SIZE).rv()


if __name__ == "__main__":
    with Toil(Job.Runner.getDefaultArgumentParser().parse_args()) as toil:
        print(*toil.start(Job.wrapJobFn(scatter, **SIZE)))
