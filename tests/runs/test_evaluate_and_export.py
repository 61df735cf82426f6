import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import f1_score, roc_auc_score

from retina_dask.basics.errors import DamageError, UsageError
from retina_dask.imaging.simulate import draw_fundus
from retina_dask.verbs.evaluate import evaluate
from retina_dask.verbs.export import export
from retina_dask.verbs.measure import measure
from retina_dask.verbs.segment import segment
from retina_dask.verbs.train import train

# Kept at its own size, enlarged, and reduced as it is decoded.
SIZES = {"a.png": (576, 600), "b.png": (400, 330), "c.jpg": (1301, 1503)}
QUIET = {"workers": 1, "progress": False}


def manifest(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, sorted({key for row in rows for key in row}))
        writer.writeheader()
        writer.writerows(rows)
    return path


def pixels(path):
    return np.asarray(Image.open(path))


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("drawn"), []
    for seed, (name, size) in enumerate(SIZES.items()):
        rgb, label, fov = draw_fundus(seed, size)
        pictures = {"path": rgb, "label": label, "fov": fov, "second_label": np.roll(label, 1, 0)}
        row = {role: folder / f"{role}-{seed}.png" for role in pictures} | {"path": folder / name}
        for role, picture in pictures.items():
            Image.fromarray(picture).save(row[role])
        rows.append(row | {"id": name})
    return rows


@pytest.fixture(scope="module")
def store(rows):
    """The three photographs, and one that fails."""
    broken = rows[0]["path"].with_name("broken.png")
    broken.write_bytes(b"not a picture")
    paths = [row["path"] for row in rows]
    segment([*paths, broken], broken.with_name("store"), model="salem", measures=False, **QUIET)
    return broken.with_name("store")


@pytest.fixture
def dataset(rows, tmp_path):
    return manifest(tmp_path / "labelled.csv", rows)


def test_scores_are_those_of_the_exported_pictures(store, rows, dataset, tmp_path):
    export(store, probabilities=tmp_path / "out", **QUIET)
    found = json.loads(json.dumps(evaluate(store, dataset, workers=2, progress=False).to_dict()))
    inside = [
        [
            pixels(p)[pixels(r["fov"])]
            for p in (r["label"], tmp_path / f"out/{r['id']}.png", r["second_label"])
        ]
        for r in rows
    ]
    label, levels, second = np.hstack(inside)
    assert found["auc"] == pytest.approx(roc_auc_score(label, levels))
    assert found["dice"] == pytest.approx(f1_score(label, levels >= 128))
    assert found["second_observer"]["dice"] == pytest.approx(f1_score(label, second))
    assert [image["id"] for image in found["per_image"]] == list(SIZES)
    assert found["per_image"][1]["auc"] == pytest.approx(roc_auc_score(*inside[1][:2]))


def test_the_stored_field_serves_when_the_data_set_has_none(store, rows, dataset, tmp_path):
    bare = manifest(tmp_path / "bare.csv", [{k: row[k] for k in ("path", "label")} for row in rows])
    stored, given = (evaluate(store, one, **QUIET) for one in (bare, dataset))
    assert stored.counts.sum() == pytest.approx(given.counts.sum(), rel=0.02)
    assert stored.second_observer is None


def test_what_is_left_out_is_named_and_not_scored(store, rows, tmp_path):
    wrong_size = rows[1] | {"label": rows[0]["label"]}
    broken = rows[0] | {"id": "broken.png", "path": store.with_name("broken.png")}
    absent = rows[0] | {"id": "absent", "path": rows[0]["fov"]}
    found = evaluate(
        store, manifest(tmp_path / "m.csv", [rows[0], wrong_size, broken, absent]), **QUIET
    )
    assert list(found.image_counts) == ["a.png"]
    assert (found.unpaired_results, found.unpaired_files) == (("c.jpg",), ("absent",))
    assert found.not_scored["broken.png"].startswith("failed: ")
    assert "label-0.png" in found.not_scored["b.png"]
    with pytest.raises(UsageError, match="no image could be scored"):
        evaluate(store, manifest(tmp_path / "m.csv", [broken]), **QUIET)
    with pytest.raises(UsageError, match="pairs with"):
        evaluate(store, manifest(tmp_path / "m.csv", [absent]), **QUIET)


def test_a_training_image_is_refused_under_any_name(rows, tmp_path):
    small = {"diameter": 200, "table_nodes": 8}
    model = train(manifest(tmp_path / "t.csv", rows[:1]), method="salem", parameters=small, **QUIET)
    renamed = rows[0] | {"id": "new", "path": shutil.copy(rows[0]["path"], tmp_path / "new.png")}
    dataset = manifest(tmp_path / "m.csv", [renamed, rows[1]])
    segment(dataset, tmp_path / "store", model=model, measures=False, **QUIET)
    with pytest.raises(UsageError, match=r"trained on 1 of these images \(new\)"):
        evaluate(tmp_path / "store", dataset, **QUIET)
    allowed = evaluate(tmp_path / "store", dataset, allow_training_images=True, **QUIET)
    assert allowed.training_images == ("new",)


def test_a_store_without_probabilities_has_masks_and_no_auc(store, dataset, tmp_path):
    lean = tmp_path / "lean"
    segment(dataset, lean, model="salem", measures=False, probabilities=False, **QUIET)
    found = evaluate(lean, dataset, **QUIET)
    assert found.auc is None
    assert found.dice == pytest.approx(evaluate(store, dataset, **QUIET).dice, abs=0.02)
    assert export(lean, masks=tmp_path / "masks", **QUIET).written == {"masks": 3}
    with pytest.raises(UsageError, match="no probabilities"):
        export(lean, probabilities=tmp_path / "out", **QUIET)


def test_masks_made_elsewhere_can_be_scored(rows, dataset, tmp_path):
    masks = manifest(
        tmp_path / "m.csv", [{"id": "a.png", "path": rows[0]["label"], "fov": rows[0]["fov"]}]
    )
    measure(masks, tmp_path / "store", diameter=540, **QUIET)
    assert evaluate(tmp_path / "store", dataset, **QUIET).dice == 1


def test_a_lost_shard_is_not_read_as_an_empty_map(store, dataset, tmp_path):
    damaged = shutil.copytree(store, tmp_path / "store")
    next(damaged.glob("probability/c.*")).unlink()
    with pytest.raises(DamageError):
        evaluate(damaged, dataset, **QUIET)
    with pytest.raises(DamageError):
        export(damaged, masks=tmp_path / "out", **QUIET)
