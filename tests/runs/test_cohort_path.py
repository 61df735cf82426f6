"""From real photographs with UK Biobank's names to a table of people."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import retina_dask as rd
from retina_dask.store.reader import Store
from tests.running import command
from tests.runs.crashes import every_byte

STAYS, CORRECTED, WITHDRAWS = "1001221", "1001223", "1001226"


def call(*arguments):
    done = command(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_whole_path_with_a_withdrawal_and_a_correction(data, tmp_path):
    photos, store = tmp_path / "photos", tmp_path / "study.zarr"
    photos.mkdir()
    for row in pd.read_csv(data / "repeats/repeats.csv")[:12].itertuples():
        name = f"100{row.person}_{21015 + (row.laterality == 'R')}_0_{row.shot}.jpg"
        shutil.copy(data / "repeats" / row.path, photos / name)
    Image.open(photos / f"{STAYS}_21015_0_1.jpg").resize((800, 800)).save(photos / "resized.jpg")
    rd.segment(photos, store, names="ukb", workers=1, progress=False)
    rd.export(store, table=tmp_path / "first.csv", per="person", artery_vein=tmp_path / "kinds")
    first = pd.read_csv(tmp_path / "first.csv", dtype={"person": str}).set_index("person")
    assert list(first.index) == [STAYS, CORRECTED, WITHDRAWS]
    assert rd.open_table(store)["duplicate_of"].dropna().tolist() == [f"{STAYS}_21015_0_1.jpg"]
    opened = Store.open(store)
    theirs = [one for one in opened.table.records() if one.id.startswith(WITHDRAWS)]
    traces = [WITHDRAWS.encode(), *(one.checksum.encode() for one in theirs)]
    traces += [opened.read_map(name, one).tobytes() for one in theirs for name in ("mask", "vein")]
    assert all(trace in kept for kept in [every_byte(store)] for trace in traces)

    for picture in (tmp_path / "kinds").glob(f"{CORRECTED}*"):
        Image.fromarray(np.array(Image.open(picture))[..., ::-1]).save(picture)
    assert "artery_vein 4" in call("correct", store, "--artery-vein", tmp_path / "kinds")
    (tmp_path / "w1_20270101.csv").write_text(f"{WITHDRAWS}\r\n")
    said = call("remove", store, "--people", tmp_path / "w1_20270101.csv")
    assert "4 photographs of 1 person" in said and "first.csv" in said and "kinds" in said
    assert rd.segment(photos, store, progress=False).left_out == 4

    rd.export(store, table=tmp_path / "second.csv", per="person")
    second = pd.read_csv(tmp_path / "second.csv", dtype={"person": str}).set_index("person")
    assert list(second.index) == [STAYS, CORRECTED]
    assert second["avr"][STAYS] == first["avr"][STAYS]
    swapped = second["artery_density"][CORRECTED], first["vein_density"][CORRECTED]
    assert swapped[0] == pytest.approx(swapped[1], rel=0.05)
    assert second["avr"][CORRECTED] > 1.2 * first["avr"][CORRECTED]
    kept = every_byte(store)
    assert not any(trace in kept for trace in traces)
    assert rd.verify(store, progress=False).sound
