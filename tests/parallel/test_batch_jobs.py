import os
import re
import subprocess
from functools import partial
from pathlib import Path

import psutil
import pytest

import retina_dask as rd
from retina_dask.inputs.cluster_config import Jobs
from retina_dask.parallel.jobs import CLUSTERS, _slurm_queue, job_options
from tests.running import COMMAND, PLANTED, archive, command, done_so_far, started, wait_for
from tests.slurm import slurm  # noqa: F401

ON_LOOPBACK = ("--cluster", "slurm", "--interface", "lo")


@pytest.mark.parametrize(
    ("kind", "lines"),
    [
        ("slurm", ["-p short", "-A eye", "--cpus-per-task=3", "--mem=6G", "-t 26:30:00"]),
        ("pbs", ["-q short", "-A eye", "ncpus=3", "walltime=26:30:00"]),
        ("sge", ["-q short", "-P eye", "h_rt=26:30:00"]),
        ("lsf", ["-q short", '-P "eye"', "-n 3", "-W 26:30"]),
        ("htcondor", ["accounting_group = eye", "allowed_execute_duration = 95400"]),
    ],
)
def test_job_scripts_ask_for_what_was_given(kind, lines, tmp_path):
    queue = None if kind == "htcondor" else "short"
    jobs = Jobs(kind, cores=3, walltime="1-02:30:00", queue=queue, account="eye")
    extra = {"use_stdin": True, "lsf_units": "mb"} if kind == "lsf" else {}
    job = CLUSTERS[kind].job_cls("tls://127.0.0.1:1", **job_options(jobs, str(tmp_path)), **extra)
    for line in (*lines, "--nworkers 3", "--nthreads 1", "--dashboard-address 127.0.0.1:0"):
        assert line in job.job_script()


@pytest.mark.parametrize("setting", [{"queue": "a\nrm x"}, {"walltime": "1:30"}, {"memory": "8"}])
def test_unsafe_or_ambiguous_job_settings_are_refused(setting, labelled, tmp_path):
    with pytest.raises(rd.UsageError, match=next(iter(setting))):
        rd.segment(labelled, tmp_path / "s", cluster={"kind": "slurm"} | setting)


def test_a_cancelled_job_is_replaced_and_fails_nothing(slurm, labelled, small_model, tmp_path):  # noqa: F811
    photos, store, log = archive(labelled, tmp_path / "in", 200), tmp_path / "s", tmp_path / "log"
    call = ("segment", photos, "-o", store, "--model", small_model, "--batch-size", 4)
    scratch = tmp_path / "Ann's 100%j $HOME folder"
    # A worker starts above 80% of this memory, at which Dask would pause it for ever.
    jobs = (*ON_LOOPBACK, "--jobs", 1, "--cores", 2, "--memory", "200MB", "--scratch", scratch)
    with started(log, *call, *jobs, **PLANTED, PLANTED_DELAY="0.1") as run:
        wait_for(lambda: done_so_far(store) or run.poll() is not None)
        (first,) = slurm("squeue", "--noheader", "--format=%i")
        pids = [int(pid) for pid in slurm("scontrol", "listpids", first)[5::5]]
        words = [word for pid in pids for word in psutil.Process(pid).cmdline()]
        assert any(word.startswith("tls://") for word in words)
        assert "Start worker" in next(scratch.glob("*/jobs.log")).read_text()
        slurm("scancel", first)
        assert rd.status(store).pending
        assert run.wait(300) == 0, log.read_text()
    assert rd.status(store).ok == 200
    assert "Traceback" not in log.read_text()
    assert not list(scratch.iterdir())
    wait_for(lambda: not slurm("squeue", "--noheader"))


def test_a_job_in_a_hidden_partition_is_seen_waiting(slurm, monkeypatch):  # noqa: F811
    held = ("--parsable", "--hold", "--partition=shy", "--wrap=true", "--chdir=/")
    (job,) = slurm("sbatch", "--uid=nobody", *held)
    with monkeypatch.context() as patch:  # Nothing is hidden from root.
        patch.setattr(subprocess, "run", partial(subprocess.run, user="nobody"))
        patch.setenv("SQUEUE_PARTITION", "main")
        assert _slurm_queue() == [job]
    slurm("scancel", job)


def test_a_wrong_queue_is_an_error_not_a_wait(slurm, labelled, tmp_path):  # noqa: F811
    call = ("segment", labelled, "-o", tmp_path / "s", "--scratch", tmp_path)
    done = command(*call, *ON_LOOPBACK, "--queue", "absent")
    assert done.returncode == 1
    assert "invalid partition" in done.stderr.lower() and "Traceback" not in done.stderr


def test_jobs_that_never_start_a_worker_end_the_run(slurm, labelled, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr("retina_dask.parallel.jobs.CHECK_EVERY", 0.5)
    jobs = Jobs("slurm", 1, 1, interface="lo", prologue=("exit 1",), scratch=str(tmp_path))
    with pytest.raises(rd.RetinaError, match="keep ending before a worker starts"):
        rd.segment(labelled, tmp_path / "s", cluster=jobs)
    assert rd.status(tmp_path / "s").pending == 6


def test_the_example_submits_the_driver_itself(slurm, labelled, tmp_path, monkeypatch):  # noqa: F811
    examples = Path(__file__).parents[2] / "pipelines"
    pipeline = (examples / "slurm-archive.toml").read_text()
    for key, value in {"jobs": 1, "cores": 1, "interface": '"lo"', "queue": '"main"'}.items():
        pipeline = re.sub(rf"(?m)^(# )?{key} = .*", f"{key} = {value}", pipeline)
    (tmp_path / "run.toml").write_text(pipeline)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ARCHIVE", str(labelled.parent / "photos"))
    monkeypatch.setenv("RESULTS", str(tmp_path))
    monkeypatch.setenv("PATH", str(Path(COMMAND[0]).parent), prepend=os.pathsep)
    slurm("sbatch", "--wait", examples / "submit-driver.sbatch", "run.toml")
    assert rd.status(tmp_path / "archive.zarr").ok == 6
    assert (tmp_path / "report.html").exists()
