"""Replaces Toil's look-ups of its public address and of cloud metadata, in all of its processes."""

import sys
from types import ModuleType

import toil.lib.misc  # type: ignore

toil.lib.misc.get_public_ip = lambda: "127.0.0.1"

# The real module needs Toil's `aws` extra, and asks the metadata service.
aws = ModuleType("toil.lib.aws")
aws.running_on_ec2 = aws.running_on_ecs = lambda: False
aws.get_current_aws_zone = aws.get_current_aws_region = lambda: None
sys.modules[aws.__name__] = aws
