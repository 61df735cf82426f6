"""The default model on eyes that were photographed twice."""

import pytest

import retina_dask
from retina_dask.measures.columns import MAIN_MEASURES

HEADLINE = ("crae", "crve", "avr", "vessel_density", "calibre_mean", "tortuosity_distance")


def test_the_main_measures_repeat_as_the_dictionary_says(data, tmp_path):
    store = tmp_path / "store"
    retina_dask.segment(data / "repeats/repeats.csv", store, workers=1, progress=False)
    defocused = retina_dask.open_table(store).set_index("id").loc["1255_OD_f_1"]
    assert defocused["calibre_reason"] == defocused["equivalents_reason"] == "out_of_focus"

    found, declared = retina_dask.repeatability(store), {c.name: c.icc for c in MAIN_MEASURES}
    for name in HEADLINE:
        assert found.all[name].eyes >= 0.9 * found.eyes
        assert found.usable[name].icc == pytest.approx(declared[name], abs=0.02)
