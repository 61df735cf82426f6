"""Landmarks through the verbs."""

import cv2
import numpy as np
import pytest

import retina_dask
from retina_dask import UsageError
from retina_dask.imaging.landmarks import Landmarks
from retina_dask.methods.landmarks.method import Settings
from retina_dask.methods.model import Model
from retina_dask.methods.model_file import load_model
from retina_dask.methods.protocol import Fitted
from retina_dask.store.reader import Store

QUIET = {"workers": 1, "progress": False}
COLUMNS = [*Landmarks().row(), "disc_source", "fovea_source", "field", "landmarks_reason"]


def rows(store):
    return Store.open(store).table.read([*COLUMNS, "status", "laterality"]).to_pylist()


def manifest(folder, heading, *lines):
    (folder / "eyes.csv").write_text("\n".join([heading, *lines]))
    return folder / "eyes.csv"


@pytest.fixture
def eye(tmp_path):
    """A drawn right eye as eye.png, with vessels.png, fov.png and disc.png, about (152, 228)."""
    rgb, vessels, fov = retina_dask.draw_fundus(0, 300)
    disc = cv2.circle(np.zeros((300, 300), np.uint8), (228, 152), 20, (1,), -1)
    cv2.imwrite(str(tmp_path / "eye.png"), rgb[..., ::-1])
    for name, mask in {"vessels": vessels, "fov": fov, "disc": disc}.items():
        cv2.imwrite(str(tmp_path / f"{name}.png"), mask * np.uint8(255))
    return tmp_path


def test_stated_centres_are_used_but_never_scored_against_themselves(eye, small_model):
    retina_dask.segment(eye / "eye.png", eye / "own", model=small_model, **QUIET)
    [own] = rows(eye / "own")
    truth = manifest(
        eye, "path,disc,disc_x,disc_y", f"eye.png,disc.png,{own['disc_x'] + 3},{own['disc_y'] + 4}"
    )
    retina_dask.segment(truth, eye / "told", model=small_model, **QUIET)
    [told] = rows(eye / "told")
    assert (own["disc_source"], told["disc_source"]) == ("image", "manifest")
    assert told["disc_x"] == pytest.approx(own["disc_x"] + 3)
    for store in ("own", "told"):
        scored = retina_dask.evaluate(eye / store, truth, **QUIET)
        assert scored.to_dict()["landmarks"]["disc_error"]["mean"] == pytest.approx(5)
        assert 0.5 < scored.landmarks["disc_jaccard"]["mean"] < 1
        assert str(scored).startswith("Disc centre, error in pixels: mean 5,")


def test_a_stated_fovea_joins_what_was_found_while_the_photograph_is_away(eye, small_model):
    retina_dask.segment(manifest(eye, "path", "eye.png"), eye / "s", model=small_model, **QUIET)
    [before] = rows(eye / "s")
    (eye / "eye.png").unlink()
    retina_dask.segment(
        manifest(eye, "path,fovea_x,fovea_y", "eye.png,140,160"), eye / "s", **QUIET
    )
    stated = {"fovea_x": 140, "fovea_y": 160, "fovea_source": "manifest", "landmarks_reason": None}
    assert rows(eye / "s") == [before | stated | {"laterality": "R", "field": "macula"}]


def test_measure_takes_the_disc_from_its_mask(eye):
    lines = (
        "a,vessels.png,fov.png,disc.png",
        "b,vessels.png,fov.png,",
        "c,vessels.png,fov.png,fov.png",
    )
    retina_dask.measure(manifest(eye, "id,path,fov,disc", *lines), eye / "s", diameter=128, **QUIET)
    drawn, without, wrong = rows(eye / "s")
    assert [drawn["disc_x"], drawn["disc_y"], drawn["disc_diameter_px"]] == pytest.approx(
        [228, 152, 40], abs=0.3
    )
    assert (without["disc_x"], without["landmarks_reason"]) == (
        None,
        "disc_no_photograph;fovea_no_photograph",
    )
    assert wrong["status"] == "failed"


def test_a_trained_model_redoes_the_stage_and_is_remembered(eye, small_model):
    pytest.importorskip("torch")
    truth = manifest(eye, "path,disc,fovea_x,fovea_y", "eye.png,disc.png,140,160")
    parameters = {"adapting_steps": 3}
    model = retina_dask.train(
        truth, eye / "m.npz", from_model="landmarks", parameters=parameters, **QUIET
    )
    assert set(model.trained_on) > set(load_model("landmarks").trained_on)
    retina_dask.segment(eye / "eye.png", eye / "s", model=small_model, **QUIET)
    [before] = rows(eye / "s")
    retina_dask.segment(eye / "eye.png", eye / "s", landmarks=eye / "m.npz", **QUIET)
    [after] = rows(eye / "s")
    assert 0 < abs(after["disc_x"] - before["disc_x"]) < 5
    (eye / "m.npz").unlink()
    retina_dask.segment(eye / "eye.png", eye / "s", **QUIET)
    assert rows(eye / "s") == [after]
    with pytest.raises(UsageError, match="landmarks model was trained on 1"):
        retina_dask.evaluate(eye / "s", truth, **QUIET)


@pytest.mark.parametrize(
    ("heading", "line", "parameters", "message"),
    [
        ("path", "eye.png", {}, "no landmarks to learn from"),
        ("path,disc_x,disc_y", "eye.png,912,608", {}, "outside its 300x300"),
        ("path,disc", "eye.png,fov.png", {}, "not a disc"),
        ("path,disc", "eye.png,disc.png", {"leave_out": ["eey.png"]}, "names no image"),
    ],
)
def test_labels_that_cannot_be_right_are_refused(eye, heading, line, parameters, message):
    pytest.importorskip("torch")
    with pytest.raises(UsageError, match=message):
        retina_dask.train(
            manifest(eye, heading, line), method="landmarks", parameters=parameters, **QUIET
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "landmarks"}, "not vessels"),
        ({"landmarks": "salem"}, "finds no landmarks"),
        ({"landmarks": Model("landmarks", Settings(), Fitted({}, ()))}, "damaged"),
        ({"landmarks": "landmarks", "measures": False}, "one option or the other"),
    ],
)
def test_a_model_in_the_wrong_place_makes_no_store(eye, options, message):
    with pytest.raises(UsageError, match=message):
        retina_dask.segment(eye / "eye.png", eye / "s", **options, **QUIET)
    assert not (eye / "s").exists()
