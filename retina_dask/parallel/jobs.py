"""Workers as batch jobs, through dask-jobqueue."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import dask
import dask_jobqueue
from distributed import Client, Security, Status

from retina_dask.basics.errors import RetinaError, UsageError
from retina_dask.basics.files import make_folder
from retina_dask.inputs.cluster_config import Jobs
from retina_dask.parallel.dask_settings import (
    DASHBOARD,
    DASK_SETTINGS,
    LOOPBACK,
    NO_MEMORY_LIMIT,
    quiet_dask,
)
from retina_dask.parallel.workers import say

CLUSTERS: dict[str, Any] = {
    "slurm": dask_jobqueue.SLURMCluster,
    "pbs": dask_jobqueue.PBSCluster,
    "sge": dask_jobqueue.SGECluster,
    "lsf": dask_jobqueue.LSFCluster,
    "htcondor": dask_jobqueue.HTCondorCluster,
}
CHECK_EVERY = 5.0
# Seconds that a job may be without workers, which covers a worker's restart.
GRACE = 30.0
# The run stops once every job has been replaced this often without bringing a worker.
MOST_BARREN = 3


def check_jobs(jobs: Jobs) -> None:
    """Refuse jobs that cannot be submitted from here."""
    submit = CLUSTERS[jobs.kind].job_cls.submit_command.split()[0]
    if shutil.which(submit) is None:
        raise UsageError(f"{submit} was not found; run this where {jobs.kind} jobs are submitted")
    if jobs.kind == "htcondor" and jobs.queue:
        raise UsageError("HTCondor has no queues; leave the queue out")


def job_options(jobs: Jobs, scratch: str) -> dict[str, Any]:
    """The arguments of a dask-jobqueue job: one single-threaded worker for each core."""
    memory = jobs.memory or f"{2 * jobs.cores}GB"
    # Schedulers read a space, a quote or a % in a log's name each in their own way, and
    # dask-jobqueue quotes nothing. Such a folder is therefore left to the shell.
    plain = shlex.quote(scratch) == scratch and "%" not in scratch
    to_log = [] if plain else [f"exec >>{shlex.quote(f'{scratch}/jobs.log')} 2>&1"]
    no_log = [] if plain else ["-o /dev/null", "-e /dev/null"]
    options: dict[str, Any] = {
        "job_name": "retina-dask",
        "cores": jobs.cores,
        "processes": jobs.cores,
        "memory": memory,
        "interface": jobs.interface,
        "python": shlex.quote(sys.executable),
        "log_directory": scratch if plain else None,
        "death_timeout": 60,
        "job_script_prologue": [*to_log, *jobs.prologue],
        "worker_extra_args": [
            # A worker serves its pages without TLS, so they stay on its own loopback.
            *("--dashboard-address", f"{LOOPBACK}:0", "--no-dashboard"),
            # Of two such options the last counts, and dask-jobqueue gives the first.
            *("--memory-limit", str(NO_MEMORY_LIMIT)),
        ],
    }
    seconds = jobs.walltime_seconds
    if jobs.kind == "htcondor":
        lines = {"allowed_execute_duration": str(seconds)}
        lines |= {"accounting_group": jobs.account} if jobs.account else {}
        for directive in jobs.directives:
            key, _, value = directive.partition("=")
            lines[key.strip()] = value.strip()
        return options | {"disk": "1GB", "job_extra_directives": lines}
    clock = f"{seconds // 3600:02d}:{seconds // 60 % 60:02d}"
    return options | {
        "queue": jobs.queue,
        "account" if jobs.kind in ("slurm", "pbs") else "project": jobs.account,
        "walltime": clock if jobs.kind == "lsf" else f"{clock}:{seconds % 60:02d}",
        "job_extra_directives": [*no_log, *jobs.directives],
    }


@contextmanager
def job_cluster(jobs: Jobs, progress: bool) -> Iterator[Client]:
    """A client on `jobs.jobs` batch jobs. One that ends, for whatever reason, is replaced."""
    with (
        _private_folder(jobs.scratch) as scratch,
        _one_time_keys(scratch) if jobs.tls else nullcontext() as security,
        dask.config.set(DASK_SETTINGS),
        quiet_dask(),
        CLUSTERS[jobs.kind](
            security=security,
            scheduler_options={"dashboard_address": DASHBOARD},
            silence_logs="critical",
            **job_options(jobs, scratch),
        ) as cluster,
        Client(cluster) as client,
    ):
        keeper = _Keeper(cluster, client, jobs)
        keeper.top_up()
        say(f"Submitted {jobs.jobs} {jobs.kind} jobs; their logs are in {scratch}", progress)
        keeper.start()
        try:
            yield client
        except Exception:
            if keeper.gave_up:
                raise RetinaError(f"{keeper.gave_up}; the jobs' logs are in {scratch}") from None
            raise
        finally:
            keeper.stop()


@contextmanager
def _private_folder(parent: str) -> Iterator[str]:
    """A folder that only this user can read. It stays, for its logs, if the run goes wrong."""
    make_folder(parent)
    folder = tempfile.mkdtemp(prefix="retina-dask-jobs-", dir=Path(parent).resolve())
    wrong = False
    try:
        yield folder
    except Exception:
        wrong = bool(os.listdir(folder))
        raise
    finally:
        if not wrong:
            shutil.rmtree(folder, ignore_errors=True)


class _KeysForScripts(Security):
    """Here a worker's settings serve only to be pasted into the job script, as they are."""

    def get_tls_config_for_role(self, role: str) -> dict[str, Any]:
        settings = super().get_tls_config_for_role(role)
        if role != "worker":
            return settings
        return {name: value and shlex.quote(value) for name, value in settings.items()}


@contextmanager
def _one_time_keys(folder: str) -> Iterator[Security]:
    """TLS credentials for this run alone, in files that the jobs can read."""
    made = Security.temporary()
    certificate, key = Path(folder, "certificate.pem"), Path(folder, "key.pem")
    certificate.write_text(made.tls_ca_file)
    key.write_text(made.tls_worker_key)
    files = {
        f"tls_{role}_{part}": str(file)
        for role in ("client", "scheduler", "worker")
        for part, file in (("cert", certificate), ("key", key))
    }
    try:
        yield _KeysForScripts(require_encryption=True, tls_ca_file=str(certificate), **files)
    finally:
        key.unlink()
        certificate.unlink()


class _Keeper(threading.Thread):
    """Replaces jobs that have ended. Dask's `adapt` misses those that never brought a worker."""

    def __init__(self, cluster: Any, client: Client, jobs: Jobs) -> None:
        super().__init__(name="retina-jobs", daemon=True)
        self.gave_up: str | None = None
        self._cluster, self._client, self._jobs = cluster, client, jobs
        self._last_seen: dict[str, float] = {}
        self._barren = 0
        self._stopped = threading.Event()

    def top_up(self) -> None:
        """Submit jobs and wait for the answer, so that a wrong queue or account is an error."""

        async def submit() -> None:
            self._cluster.scale(jobs=self._jobs.jobs)
            await self._cluster

        try:
            self._cluster.sync(submit)
        except RuntimeError as error:
            for job in self._cluster.workers.values():
                if job.job_id is None:
                    job.status = Status.failed  # Otherwise the cluster refuses to close.
            said = " ".join(str(error).rpartition("stderr:")[2].split())
            raise RetinaError(
                f"{self._jobs.kind} refused a job ({said}); check the cluster settings"
            ) from None

    def stop(self) -> None:
        self._stopped.set()
        self.join()

    def run(self) -> None:
        while not self._stopped.wait(CHECK_EVERY):
            if ended := self._ended():
                self._barren += sum(name not in self._last_seen for name in ended)
                if self._barren >= MOST_BARREN * self._jobs.jobs:
                    self.gave_up = "the jobs keep ending before a worker starts"
                    self._client.close()
                    return
                self._cluster.sync(self._cluster.scale_down, ended)
                with suppress(RetinaError):  # A refused job has no id, so it counts as ended.
                    self.top_up()

    def _ended(self) -> list[str]:
        now = time.monotonic()
        jobs = dict(self._cluster.workers)
        workers = {worker.name for worker in list(self._cluster.scheduler.workers.values())}
        present = jobs.keys() & (workers | {name.rpartition("-")[0] for name in workers})
        if present:
            self._barren = 0
        self._last_seen |= dict.fromkeys(present, now)
        absent = {name: job.job_id for name, job in jobs.items() if name not in present}
        queued = _slurm_queue() if absent and self._jobs.kind == "slurm" else None
        return [
            name
            for name, job_id in absent.items()
            if job_id is None
            or (queued is not None and job_id not in queued)
            or now - self._last_seen.get(name, now) > GRACE
        ]


def _slurm_queue() -> list[str] | None:
    """The ids of this user's waiting and running jobs, or None if Slurm does not answer."""
    # Hidden partitions, and those that the user's own defaults leave out, would seem empty.
    command = ["squeue", "--all", "--noheader", "--me", "--states=PD,CF,R,S,RQ", "--format=%i"]
    plain = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=30, check=True, env=plain
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.split()
