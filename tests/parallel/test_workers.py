from types import SimpleNamespace

import pytest

import retina_dask as rd
from retina_dask.basics import heap
from retina_dask.parallel import resources


def test_the_callers_allocator_is_left_alone(labelled, small_model, tmp_path, monkeypatch):
    monkeypatch.setattr(heap, "platform", None)  # Any call of keep_heap now fails.
    rd.load_model(small_model).predict(rd.draw_fundus(0, 160)[0])
    assert rd.segment(labelled, tmp_path / "s", model=small_model, workers=1).ok == 6


GB = 2**30
VERSION_1 = "4:memory:/job/step\n3:cpu,cpuacct:/job/step\n0::/\n"
QUOTA, PERIOD = (f"cpu,cpuacct/job/cpu.cfs_{name}_us" for name in ("quota", "period"))


@pytest.mark.parametrize(
    ("own", "files", "expected"),
    [
        ("0::/job/step", {"job/memory.max": "max", "job/cpu.max": "max 100000"}, 64),
        ("0::/job/step", {"job/memory.max": 3 * GB, "job/step/memory.max": "max"}, 3),
        ("0::/job/step", {"job/step/memory.high": GB // 2}, 1),
        ("0::/job/step", {"job/cpu.max": "250000 100000", "other/memory.max": GB}, 3),
        (VERSION_1, {"memory/job/memory.limit_in_bytes": 4 * GB, QUOTA: -1, PERIOD: 1000}, 4),
        (VERSION_1, {"memory/memory.limit_in_bytes": 2**63 - 4096, QUOTA: 2000, PERIOD: 1000}, 2),
    ],
)
def test_workers_fit_a_nested_control_group(own, files, expected, tmp_path, monkeypatch):
    for name, text in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}".strip() + "\n")
    monkeypatch.setattr(resources, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(resources, "GROUPS", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=500 * GB))
    assert (resources.worker_count(None), resources.worker_count(99)) == (expected, 99)
