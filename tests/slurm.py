"""A real Slurm of one node, on loopback, for the length of a test module."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.running import wait_for


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _configuration(folder):
    node = socket.gethostname().split(".")[0]
    settings = {
        "ClusterName": "retina",
        "SlurmUser": "root",
        "SlurmctldHost": f"{node}(127.0.0.1)",
        "SlurmctldPort": free_port(),
        "SlurmdPort": free_port(),
        "CommunicationParameters": "NoInAddrAny,NoCtldInAddrAny",
        "AuthInfo": f"socket={folder}/munge",
        "SlurmctldPidFile": folder / "controller.pid",
        "SlurmdPidFile": folder / "node.pid",
        "StateSaveLocation": folder,
        "SlurmdSpoolDir": folder / "spool",
        "ProctrackType": "proctrack/linuxproc",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_Core",
        "SchedulerParameters": "batch_sched_delay=0",
        # The node claims more cores than it may have, so that a driver and its workers all start.
        "SlurmdParameters": "config_overrides",
        "NodeName": f"{node} NodeAddr=127.0.0.1 CPUs=16 RealMemory=64000",
        "PartitionName": "main Nodes=ALL Default=YES State=UP",
        "MailProg": "/bin/true",
    }
    lines = [*settings.items(), ("PartitionName", "shy Nodes=ALL Hidden=YES")]
    return "".join(f"{key}={value}\n" for key, value in lines)


@pytest.fixture(scope="module")
def slurm():
    """A function that runs one of Slurm's commands. SLURM_CONF is set meanwhile."""
    if not all(map(shutil.which, ("slurmctld", "slurmd", "sbatch", "munged"))):
        pytest.skip("Slurm and MUNGE are not installed")
    if os.geteuid():
        pytest.skip("starting Slurm needs root")

    def call(*command):
        return subprocess.run(command, capture_output=True, text=True).stdout.split()

    with ExitStack() as stack:
        # MUNGE wants a path that everyone may enter, which pytest's folders are not.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        folder.chmod(0o755)
        (folder / "spool").mkdir()
        (folder / "slurm.conf").write_text(_configuration(folder))
        stack.enter_context(pytest.MonkeyPatch.context()).setenv(
            "SLURM_CONF", str(folder / "slurm.conf")
        )

        def daemon(*command):
            log = stack.enter_context((folder / f"{command[0]}.log").open("w"))
            process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            stack.callback(process.terminate)

        call("mungekey", "--create", f"--keyfile={folder}/key")
        files = [f"--{name}-file={folder}/{name}" for name in ("key", "pid", "seed")]
        daemon("munged", "--foreground", f"--socket={folder}/munge", *files)
        wait_for((folder / "munge").exists, 30)
        daemon("slurmctld", "-D", "-c")
        daemon("slurmd", "-D")
        wait_for(lambda: call("sinfo", "--noheader", "--format=%t") == ["idle"], 60)
        yield call
        call("scancel", "--me")
        wait_for(lambda: not call("squeue", "--noheader"), 60)
