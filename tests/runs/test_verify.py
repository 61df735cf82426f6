import pytest

import retina_dask as rd
from tests.running import archive, contents


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 3] ^= 4
    path.write_bytes(data)


def empty(path):
    path.write_bytes(b"")


def delete(path):
    path.unlink()


@pytest.fixture
def run(labelled, small_model, tmp_path):
    photos = archive(labelled, tmp_path / "photos", 6)
    return lambda: rd.segment(photos, tmp_path / "s", model=small_model, batch_size=2, workers=1)


@pytest.mark.parametrize("harm", [flip, empty, delete])
@pytest.mark.parametrize(
    "name", ["probability/c.1.0.0", "mask/c.2.0.0", "table/rows-000000.parquet"]
)
def test_damage_is_found_and_redone(run, tmp_path, harm, name):
    store = tmp_path / "s"
    run()
    sound = contents(store)
    assert rd.verify(store).sound
    harm(store / name)
    assert rd.verify(store).damaged_files == (name,)
    with pytest.raises(rd.DamageError, match="verify --repair"):
        rd.open_results(store).load()
    assert rd.verify(store, repair=True).repaired
    assert rd.status(store).ok < 6
    run()
    assert contents(store) == sound
    assert rd.verify(store).sound


def test_a_shard_under_another_name_is_found(run, tmp_path):
    run()
    masks = tmp_path / "s/mask"
    (masks / "c.0.0.0").write_bytes((masks / "c.1.0.0").read_bytes())
    assert rd.verify(tmp_path / "s").damaged_images == 2


def test_a_large_store_is_read_on_a_cluster_with_the_same_results(
    labelled, small_model, tmp_path, monkeypatch, capsys
):
    store = tmp_path / "s"
    rd.segment(labelled, store, model=small_model)

    def read(folder):
        rd.export(store, masks=folder, workers=2)
        scored = rd.evaluate(store, labelled, allow_training_images=True, workers=2).to_dict()
        return rd.verify(store, workers=2), scored, (folder / "photos/3.png.png").read_bytes()

    on_threads = read(tmp_path / "a")
    monkeypatch.setattr("retina_dask.parallel.clusters._WORTH_A_CLUSTER", 1)
    assert read(tmp_path / "b") == on_threads
    assert capsys.readouterr().err.count("Dashboard") == 3
