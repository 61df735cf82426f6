"""What to ask of a batch scheduler."""

from typing import Annotated, Literal

import msgspec

from retina_dask.basics.options import Option

Positive = Annotated[int, msgspec.Meta(ge=1)]
# These go into a job script, where a space or a line break would start something else.
Word = Annotated[str, msgspec.Meta(pattern=r"^[\w.,:@/+=-]+\Z")]
_Size = Annotated[str, msgspec.Meta(pattern=r"(?i)^\d+(\.\d+)? ?[MGT](i?B)?\Z")]
_Clock = Annotated[str, msgspec.Meta(pattern=r"^(\d+-)?\d+:\d\d:\d\d\Z")]


class Jobs(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Batch jobs that run workers. The fields that are options are flags beside `--cluster`.

    `directives` are further lines for the scheduler, and `prologue` shell lines that run before
    the workers start.
    """

    kind: Literal["slurm", "pbs", "sge", "lsf", "htcondor"]
    jobs: Annotated[Positive, Option("jobs to keep running", "N")] = 4
    cores: Annotated[Positive, Option("cores, and so workers, in each job", "N")] = 4
    memory: Annotated[
        _Size | None, Option("memory for each job, such as 8GB (2 GB a core)", "SIZE")
    ] = None
    walltime: Annotated[_Clock, Option("wall time of each job", "HH:MM:SS")] = "01:00:00"
    queue: Annotated[Word | None, Option("queue or partition", "NAME")] = None
    account: Annotated[Word | None, Option("account or project", "NAME")] = None
    interface: Annotated[
        Word | None, Option("network interface that the nodes share, such as ib0", "NAME")
    ] = None
    directives: tuple[str, ...] = ()
    prologue: tuple[str, ...] = ()
    scratch: Annotated[
        str, Option("folder that the nodes share, for keys and logs", "DIR", path=True)
    ] = "."
    tls: bool = True

    @property
    def walltime_seconds(self) -> int:
        """`walltime`, which is always [days-]hours:minutes:seconds: schedulers read 1:30 apart."""
        days, _, clock = self.walltime.rpartition("-")
        hours, minutes, seconds = map(int, clock.split(":"))
        return ((int(days or 0) * 24 + hours) * 60 + minutes) * 60 + seconds
