"""A real one-node Slurm, in a network namespace that has only loopback. It needs root and changes nothing in /etc."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path


def settings(state, node):
    return {
        "ClusterName": "bnpsim",
        "SlurmUser": "root",
        "SlurmctldHost": f"{node}(127.0.0.1)",
        "AuthInfo": f"socket={state}/munge.socket",
        "StateSaveLocation": state,
        "SlurmdSpoolDir": state / "spool",
        **{f"{daemon}PidFile": state / f"{daemon}.pid" for daemon in ("Slurmctld", "Slurmd")},
        "ProctrackType": "proctrack/linuxproc",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_Core_Memory",
        "SlurmdParameters": "config_overrides",
        "SchedulerParameters": "batch_sched_delay=0",
        "MinJobAge": 3600,
        "NodeName": f"{node} NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000",
        "PartitionName": "all Nodes=ALL Default=YES State=UP",
    }


@contextmanager
def slurm_cluster(state):
    """Yields the words to put before a command so that it reaches this Slurm."""
    (state / "spool").mkdir(parents=True)
    conf = state / "slurm.conf"
    node = socket.gethostname().split(".")[0]
    conf.write_text("".join(f"{key}={value}\n" for key, value in settings(state, node).items()))
    # Snakemake drops SLURM_CONF before it calls srun.
    (state / "srun").write_text(f'#!/bin/sh\nSLURM_CONF={conf} exec {shutil.which("srun")} "$@"\n')
    (state / "srun").chmod(0o755)
    with ExitStack() as stack:

        def start(name, *command):
            log = stack.enter_context((state / f"{name}.log").open("w"))
            process = subprocess.Popen(command, stdout=log, stderr=log)
            stack.callback(process.wait)
            stack.callback(process.terminate)
            return process

        namespace = Path(f"/proc/{start('namespace', 'unshare', '--net', 'sleep', 'infinity').pid}/ns/net")
        _until(lambda: namespace.readlink() != Path("/proc/self/ns/net").readlink())
        inside = ["nsenter", f"--net={namespace}", "env", f"SLURM_CONF={conf}", f"PATH={state}:{os.environ['PATH']}"]
        # Name lookup fails where 127.0.0.1 is the only address.
        subprocess.run([*inside, "sh", "-c", "ip link set lo up && ip address add 127.0.0.2/8 dev lo"], check=True)
        subprocess.run(["mungekey", "--create", f"--keyfile={state}/munge.key"], check=True)
        files = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed"}
        start("munged", "munged", "--foreground", "--force", *(f"--{k}={state}/munge.{v}" for k, v in files.items()))
        _until((state / "munge.socket").exists)
        start("slurmctld", *inside, "slurmctld", "-D")
        start("slurmd", *inside, "slurmd", "-D")
        _until(lambda: b"idle\n" in subprocess.run([*inside, "sinfo", "-ho", "%T"], capture_output=True).stdout)
        try:
            yield inside
        finally:
            subprocess.run([*inside, "scancel", "--user=root"], check=True)
            _until(lambda: not subprocess.run([*inside, "squeue", "-h"], capture_output=True).stdout)


def _until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "Slurm did not answer in time; see its logs"
        time.sleep(0.2)
