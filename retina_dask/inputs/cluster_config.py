"""What to ask of a batch scheduler."""

from typing import Annotated, Literal

import msgspec

Positive = Annotated[int, msgspec.Meta(ge=1)]
# These go into a job script, where a space or a line break would start something else.
Word = Annotated[str, msgspec.Meta(pattern=r"^[\w.,:@/+=-]+\Z")]


class Jobs(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`jobs` batch jobs of `cores` workers each. `memory` is for a job: 2 GB a core if not given.

    `directives` are further lines for the scheduler, and `prologue` shell lines that run before
    the workers start. `scratch` is a folder that the nodes share, for keys and logs.
    """

    kind: Literal["slurm", "pbs", "sge", "lsf", "htcondor"]
    jobs: Positive = 4
    cores: Positive = 4
    memory: Annotated[str, msgspec.Meta(pattern=r"(?i)^\d+(\.\d+)? ?[MGT](i?B)?\Z")] | None = None
    walltime: Annotated[str, msgspec.Meta(pattern=r"^(\d+-)?\d+:\d\d:\d\d\Z")] = "01:00:00"
    queue: Word | None = None
    account: Word | None = None
    interface: Word | None = None
    directives: tuple[str, ...] = ()
    prologue: tuple[str, ...] = ()
    scratch: str = "."
    tls: bool = True

    @property
    def walltime_seconds(self) -> int:
        """`walltime`, which is always [days-]hours:minutes:seconds: schedulers read 1:30 apart."""
        days, _, clock = self.walltime.rpartition("-")
        hours, minutes, seconds = map(int, clock.split(":"))
        return ((int(days or 0) * 24 + hours) * 60 + minutes) * 60 + seconds
