#!/usr/bin/env python3
"""Runs Apache Mesos 1.11.0, a master and its agents, on 127.0.0.1 until SIGTERM or Ctrl-C.

Apache's package mesos.scheduler holds the whole of libmesos. This loads that library and starts its
in-process cluster. A line that begins with "ready" goes to standard output, and Mesos's log to
standard error. Further flags of Mesos are taken from MESOS_<FLAG> in the environment.

It needs x86-64 Debian 12, Python 3.11, pip and micromamba. The first run fills the cache directory,
and installs three of Debian's libraries if they are missing.
"""

import argparse
import ctypes
import hashlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from mesos_executor import post

PACKAGE = "mesos.scheduler===1.11.0.linux-x86_64"
SHA256 = "84d7ee9af27e912636b139de40257df1ee4f56c201de6bba834278aa1e8fd64c"
DEBIAN = {
    "libsvn1": "libsvn_delta-1.so.1",
    "libapr1": "libapr-1.so.0",
    "libsasl2-2": "libsasl2.so.2",
}
CONDA = ["openssl=1.0.2", "libcurl=7.61"]
LOOPBACK = "127.0.0.1"

# The mangled names of process::initialize, VersionProcess, process::spawn, local::Flags and
# local::launch.
INITIALIZE = (
    "_ZN7process10initializeERK6OptionINSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEEES9_S9_"
)
NEW_VERSION = "_ZN5mesos8internal14VersionProcessC1Ev"
SPAWN = "_ZN7process5spawnEPNS_11ProcessBaseEb"
NEW_FLAGS = "_ZN5mesos8internal5local5FlagsC1Ev"
LAUNCH = "_ZN5mesos8internal5local6launchERKNS1_5FlagsEPNS_9allocator9AllocatorE"

# Mesos points into these for as long as it runs.
BUFFERS: list[ctypes.Array[ctypes.c_char]] = []


def is_loadable(library: str) -> bool:
    try:
        return bool(ctypes.CDLL(library))
    except OSError:
        return False


def run(*command: str | Path) -> None:
    subprocess.run(command, stdout=sys.stderr, check=True)


def install(cache: Path) -> None:
    if missing := [package for package, library in DEBIAN.items() if not is_loadable(library)]:
        sudo = ["sudo"] if os.geteuid() else []
        run(*sudo, "apt-get", "update")
        run(*sudo, "apt-get", "install", "-y", "--no-install-recommends", *missing)
    cache.mkdir(parents=True, exist_ok=True)
    if not (cache / "env/lib/libcurl.so.4").exists():
        if not shutil.which("micromamba"):
            sys.exit("install micromamba first: it supplies OpenSSL 1.0 and an old libcurl")
        places: list[str | Path] = ["-r", cache / "mamba", "-p", cache / "env"]
        channel = ["--override-channels", "-c", "conda-forge"]
        run("micromamba", "create", "-qy", *places, *channel, *CONDA)
    if (cache / "libmesos.so").exists():
        return
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        # The archive has no setup.py, so pip unpacks it and then reports an error.
        options = ["--no-deps", "--no-clean", "--no-build-isolation"]
        pip = subprocess.run(
            [sys.executable, "-m", "pip", "download", *options, PACKAGE],
            cwd=scratch,
            env={**os.environ, "TMPDIR": scratch},
            capture_output=True,
            text=True,
            check=False,
        )
        found = next(Path(scratch).rglob("_scheduler.so"), None)
        if not found or hashlib.sha256(found.read_bytes()).hexdigest() != SHA256:
            sys.exit(f"pip did not leave the expected library\n{pip.stderr}")
        found.rename(cache / "libmesos.so")


def word(address: int) -> ctypes.c_ssize_t:
    return ctypes.c_ssize_t.from_address(address)


def new(size: int) -> int:
    BUFFERS.append(ctypes.create_string_buffer(size))
    return ctypes.addressof(BUFFERS[-1])


def option(text: bytes | None) -> int:
    """An Option<std::string>: a tag, a pointer, a length and the characters."""
    address = new(40)
    if text is None:
        word(address).value = 1
    else:
        word(address + 8).value, word(address + 16).value = address + 24, len(text)
        ctypes.memmove(address + 24, text, len(text))
    return address


def start_cluster(cache: Path, agents: int) -> None:
    """The offsets hold for the one build that SHA256 pins."""
    for old in ("libcrypto.so.1.0.0", "libssl.so.1.0.0", "libcurl.so.4"):
        ctypes.CDLL(str(cache / "env/lib" / old))
    # The library names functions of Python 2, so it needs lazy binding, which CDLL cannot ask for.
    dlopen = ctypes.CDLL(None).dlopen
    dlopen.restype = ctypes.c_void_p
    path = str(cache / "libmesos.so")
    mesos = ctypes.CDLL(path, handle=dlopen(path.encode(), os.RTLD_LAZY))

    def call(symbol: str, *arguments: int) -> None:
        mesos[symbol](*map(ctypes.c_void_p, arguments))

    # With the master as delegate, /api/v1 stands for /master/api/v1, as in mesos-master.
    call(INITIALIZE, option(b"master"), option(None), option(None))
    version = new(4096)
    call(NEW_VERSION, version)
    call(SPAWN, new(256), version + word(word(version).value - 24).value, 0)
    flags = new(4096)
    call(NEW_FLAGS, flags)
    ctypes.c_int.from_address(flags + 40).value = agents
    call(LAUNCH, new(256), flags, 0)


def active_agents(address: str) -> int:
    reply = post(address, "/api/v1", {"type": "GET_AGENTS"})
    agents = json.load(reply)["get_agents"].get("agents", []) if reply.status == 200 else []
    return sum(agent["active"] for agent in agents)


def configure(work: str, args: argparse.Namespace) -> None:
    stand_in = Path(__file__).resolve().with_name("mesos_executor.py")
    for name in ("containerizer", "executor"):
        launcher = Path(work, f"mesos-{name}")
        command = shlex.join([sys.executable, str(stand_in), name])
        launcher.write_text(f"#!/bin/sh\nexec {command}\n")
        launcher.chmod(0o755)
    for name in ("IP6", "ADVERTISE_IP", "ADVERTISE_PORT"):
        os.environ.pop(f"LIBPROCESS_{name}", None)
    os.environ.pop("MESOS_WORK_DIR", None)
    os.environ.setdefault("MESOS_REGISTRY", "in_memory")
    os.environ.setdefault("MESOS_REGISTRATION_BACKOFF_FACTOR", "10ms")
    os.environ.update(
        TMPDIR=work,
        LIBPROCESS_IP=LOOPBACK,
        LIBPROCESS_PORT=str(args.port),
        MESOS_IP=LOOPBACK,
        MESOS_HOSTNAME="localhost",
        MESOS_HOSTNAME_LOOKUP="false",
        MESOS_SWITCH_USER="false",
        MESOS_CONTAINERIZERS="mesos",
        MESOS_LAUNCHER="posix",
        MESOS_ISOLATION="posix/cpu,posix/mem",
        MESOS_LAUNCHER_DIR=work,
        MESOS_RESOURCES=args.resources,
        MESOS_ALLOCATION_INTERVAL=args.allocation_interval,
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser.add_argument("--port", type=int, default=5050)
    parser.add_argument("--agents", type=int, default=1)
    parser.add_argument("--resources", default="cpus:4;mem:1024;disk:1024", help="of each agent")
    parser.add_argument("--allocation-interval", default="1secs")
    parser.add_argument("--cache", type=Path, default=caches / "mesos-1.11")
    args = parser.parse_args()
    install(args.cache.resolve())

    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    work = tempfile.mkdtemp(prefix="mesos-")
    configure(work, args)
    start_cluster(args.cache.resolve(), args.agents)
    address = f"{LOOPBACK}:{args.port}"
    while not stop.wait(0.05) and active_agents(address) < args.agents:
        pass
    if not stop.is_set():
        print(f"ready http://{address} agents={args.agents} work_dir={work}", flush=True)
    # A signal may land on one of Mesos's threads, so this polls.
    while not stop.wait(0.1):
        pass
    # That ends Mesos's threads before their files go.
    os.execvp("rm", ["rm", "-rf", work])


if __name__ == "__main__":
    main()
