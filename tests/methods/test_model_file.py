from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest

from retina_dask import load_model, train
from retina_dask.basics.errors import UsageError
from retina_dask.imaging.simulate import draw_fundus
from retina_dask.methods import salem
from retina_dask.methods.model import method_settings
from retina_dask.methods.model_file import save_model

FORMAT_1 = Path(__file__).parents[1] / "store" / "format-1"
# As their releases wrote them into stores. A store holds no copy of a bundled model, so one that
# is trained again must leave its predecessor where `store.models.recall` finds it.
RELEASED = {
    "learned": "bbb62e50f2b1a745",
    "landmarks": "3188ba45afa99523",
    "cascade": "af8eabc7df66fab9",
    "salem": "4f94d44b39f83064",
    FORMAT_1 / "cascade.npz": "1fb727f719cf5611",
    FORMAT_1 / "salem.npz": "32495a23fc56330d",
    FORMAT_1 / "niemeijer.npz": "4cf3071d4549369e",
    FORMAT_1 / "staal.npz": "c2dedc30ba6007cc",
}


def test_released_models_keep_their_digests():
    assert {name: load_model(name).digest[:16] for name in RELEASED} == RELEASED


def test_a_setting_added_later_changes_no_digest_but_a_changed_one_does(monkeypatch, tmp_path):
    class Later(salem.Settings, frozen=True, kw_only=True):
        novelty: int = 7

    monkeypatch.setattr(salem, "Settings", Later)
    model = load_model("salem")
    assert model.settings.novelty == 7
    save_model(model, tmp_path / "copy")
    assert model.digest[:16] == load_model(tmp_path / "copy").digest[:16] == RELEASED["salem"]
    changed = replace(model, settings=msgspec.structs.replace(model.settings, k=5))
    assert changed.digest != model.digest


@pytest.mark.parametrize(
    ("name", "harm"),
    [("head", lambda a: a[1:]), ("up0.0", lambda a: a * np.nan), ("table_axes", lambda a: a[1:])],
)
def test_a_learned_model_with_wrong_arrays_is_refused(name, harm):
    model = load_model("learned")
    arrays = model.fitted.arrays | {name: harm(model.fitted.arrays[name])}
    with pytest.raises(UsageError, match="model"):
        replace(model, fitted=replace(model.fitted, arrays=arrays)).predict(draw_fundus(0, 160)[0])


def test_the_bundled_model_has_its_pipelines_settings():
    pipeline = Path(__file__).parents[2] / "pipelines" / "bundled-learned.toml"
    parameters = msgspec.toml.decode(pipeline.read_bytes())["train"]["parameters"]
    assert load_model().settings == method_settings("learned", parameters)


def test_settings_may_be_numbers_in_quotes():
    typed = method_settings("learned", {"diameter": "810", "looks": "4", "quorum": "0.42"})
    assert (typed.diameter, typed.looks, typed.quorum) == (810, 4, 0.42)


def test_a_network_is_not_adapted_with_layers_left_out(labelled):
    levels = [level | {"down": 1} for level in load_model("learned").parameters["levels"]]
    with pytest.raises(UsageError, match=r"layer down2\.1 would be left out"):
        train(labelled, from_model="learned", parameters={"levels": levels}, workers=1)
