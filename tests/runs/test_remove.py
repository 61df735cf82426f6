import shutil

import pytest

import retina_dask as rd
from retina_dask.store.reader import Store
from tests.running import column, contents
from tests.runs.crashes import every_byte, killed_at_each_write
from tests.runs.edits import edited_mask

NAMES = [
    f"{eid}_{field}_0_0.png" for eid in (1000017, 1000025, 1000033) for field in (21015, 21016)
]


@pytest.fixture
def cohort(run, photos, store):
    """Three people with two eyes each, and a copy of the second's left eye that is nobody's."""
    for path, name in zip(sorted(photos.iterdir()), [*NAMES, "copy.png"], strict=True):
        path.rename(photos / name)
    shutil.copy(photos / NAMES[2], photos / "copy.png")
    notes = ["a", "b", "Quentin", "Quentin", "c", "d", ""]
    lines = [f"{name},{note}" for name, note in zip([*NAMES, "copy.png"], notes, strict=True)]
    (photos / "list.csv").write_text("\n".join(["path,note", *lines]))
    run(photos / "list.csv", names="ukb")
    return store


def traces(store, person):
    opened = Store.open(store)
    records = [
        one for one in opened.table.records(["person"]) if one.values.get("person") == person
    ]
    maps = [
        opened.read_map(name, one).tobytes() for one in records for name in ("mask", "probability")
    ]
    return [person.encode(), b"Quentin", *(one.checksum.encode() for one in records), *maps]


def test_a_person_leaves_no_trace_and_does_not_come_back(cohort, run, photos, labelled, tmp_path):
    rd.export(cohort, table=tmp_path / "before.csv", progress=False)
    rd.correct(cohort, masks=edited_mask(cohort, NAMES[2], tmp_path / "edits"), progress=False)
    (tmp_path / "verdicts.csv").write_text(f"id,reviewed\n{NAMES[3]},reject\n")
    rd.correct(cohort, table=tmp_path / "verdicts.csv")
    theirs, others = traces(cohort, "1000025"), [*contents(cohort)[:2], *contents(cohort)[4:6]]
    assert all(trace in every_byte(cohort) for trace in theirs)
    untouched = (cohort / "mask/c.0.0.0").stat().st_mtime_ns
    (tmp_path / "w1_20260101.csv").write_text("1000025\n1999999\n")

    assert rd.remove(cohort, people=tmp_path / "w1_20260101.csv", dry_run=True).photographs == 3
    assert rd.status(cohort).total == 7
    done = rd.remove(cohort, people=tmp_path / "w1_20260101.csv")
    assert (done.photographs, done.people, done.unmatched) == (3, 1, ("1999999",))
    assert "before.csv" in str(done)
    assert (cohort / "mask/c.0.0.0").stat().st_mtime_ns == untouched

    for name in ("1000025_21015_1_0.png", "1999999_21015_0_0.png"):
        shutil.copy(labelled.parent / "photos/5.png", photos / name)
    (photos / NAMES[3]).rename(photos / "renamed.png")
    run(photos)
    assert contents(cohort) == others
    assert not any(trace in every_byte(cohort) for trace in [*theirs, b"renamed", b"1999999"])
    assert not list(cohort.glob("table/corrections/*"))
    assert rd.verify(cohort).sound
    assert rd.open_results(cohort)["mask"].notnull().all()
    assert rd.remove(cohort, person=1000025).already == ("1000025",)


def test_a_removal_that_is_killed_at_any_write_finishes(cohort, tmp_path):
    rd.correct(cohort, masks=edited_mask(cohort, NAMES[2], tmp_path / "edits"), progress=False)
    theirs = traces(cohort, "1000025")
    for copy in killed_at_each_write(cohort, lambda s: rd.remove(s, person="1000025"), at_least=20):
        assert rd.verify(copy, workers=1, progress=False).sound
        assert rd.status(copy).total in (4, 7)
        rd.remove(copy, person="1000025")
        kept = every_byte(copy)
        assert rd.status(copy).ok == 4 and not any(trace in kept for trace in theirs)


def test_the_copy_of_a_removed_photograph_stands_in_for_it(cohort, run, photos):
    assert column(cohort, "duplicate_of")["copy.png"] == NAMES[2]
    rd.remove(cohort, NAMES[2])
    run(photos)
    assert column(cohort, "duplicate_of")["copy.png"] is None
    assert NAMES[2].encode() not in every_byte(cohort)


def test_people_cannot_be_removed_from_a_store_that_names_none(run, store):
    run()
    with pytest.raises(rd.UsageError, match="--names"):
        rd.remove(store, person="patient-0001")
