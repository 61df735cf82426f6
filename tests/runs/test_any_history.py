"""Whatever happens to an archive and its store, the store holds what a plain model says."""

import random
import shutil
from itertools import count

import numpy as np
import pytest
from PIL import Image

import retina_dask as rd
from retina_dask.store.maps import Maps
from retina_dask.store.reader import Store
from tests.running import archive, contents
from tests.runs.crashes import delete, empty, flip

STEPS = ["add", "rename", "swap", "replace", "correct", "remove", "damage", "rerun"]


class World:
    """`files` and `rows` give each name's photograph, by its number among the originals."""

    def __init__(self, run, originals, folder, store, seed):
        self.run, self.originals, self.folder, self.store = run, originals, folder, store
        self.chance, self.names = random.Random(seed), (f"{n:02d}.png" for n in count())
        self.unused = list(range(len(originals)))
        self.files, self.rows, self.corrected, self.removed = {}, {}, set(), set()
        folder.mkdir()

    def some_file(self):
        kept = [name for name in self.files if self.files[name] not in self.removed]
        return self.chance.choice(kept)

    def add(self, name=None):
        name = name or next(self.names)
        self.files[name] = self.unused.pop()
        shutil.copy(self.originals[self.files[name]], self.folder / name)

    def replace(self):
        self.rerun()  # After an unseen rename, nothing tells a replacement from an addition.
        self.add(self.some_file())
        self.rerun()

    def rename(self, old=None, new=None):
        old, new = old or self.some_file(), new or next(self.names)
        (self.folder / old).rename(self.folder / new)
        self.files[new] = self.files.pop(old)

    def swap(self):
        first, second = self.some_file(), self.some_file()
        if first != second:
            for old, new in ((first, "between"), (second, first), ("between", second)):
                self.rename(old, new)

    def correct(self):
        self.rerun()
        name, edits = self.some_file(), self.folder.with_name("edits")
        shutil.rmtree(edits, ignore_errors=True)
        edits.mkdir()
        Image.fromarray(drawn_mask(self.files[name])).save(edits / f"{name}.png")
        rd.correct(self.store, masks=edits, workers=1, progress=False)
        self.corrected.add(self.files[name])

    def remove(self):
        self.add()
        self.rerun()
        name = self.some_file()
        rd.remove(self.store, name)
        self.removed.add(self.files[name])

    def damage(self):
        self.rerun()
        files = [p for p in sorted(self.store.rglob("*")) if p.is_file() and p.stat().st_size]
        files = [path for path in files if path.suffix != ".npz"]
        self.chance.choice([flip, empty, delete])(self.chance.choice(files))
        rd.verify(self.store, repair=True, workers=1, progress=False)

    def rerun(self):
        self.run(self.folder, self.store)
        self.rows = {name: one for name, one in self.files.items() if one not in self.removed}

    def check(self, expected):
        self.rerun()
        store = Store.open(self.store)
        rows = {row["id"]: row for row in contents(self.store)}
        assert sorted(rows) == sorted(self.rows) and len(rows) == rd.status(self.store).ok
        for record in store.table.records():
            row, one = rows[record.id], self.rows[record.id]
            assert (row["checksum"], row["maps"]) == (
                expected[one]["checksum"],
                expected[one]["maps"],
            )
            assert (row["vessel_density"] != expected[one]["vessel_density"]) == (
                one in self.corrected
            )
            if one in self.corrected:
                np.testing.assert_array_equal(
                    Maps(store, record).mask_on_photograph, drawn_mask(one)
                )
        assert rd.verify(self.store, workers=1, progress=False).sound


def drawn_mask(number):
    mask = np.zeros((160, 160), bool)
    mask[40 + number : 43 + number, 30:130] = mask[30:130, 70:73] = True
    return mask


@pytest.mark.parametrize("seed", range(3))
def test_the_store_follows_a_plain_model(run, labelled, store, tmp_path, seed):
    originals = sorted(archive(labelled, tmp_path / "originals", 30).iterdir())
    run(tmp_path / "originals", tmp_path / "expected", batch_size=30)
    expected = contents(tmp_path / "expected")
    world = World(run, originals, tmp_path / "archive", store, seed)
    for _ in range(3):
        world.add()
    steps = STEPS * 3
    world.chance.shuffle(steps)
    for number, step in enumerate(steps):
        getattr(world, step)()
        if number % 4 == 3:
            world.check(expected)
