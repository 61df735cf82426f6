import retina_dask as rd
from retina_dask.basics import heap


def test_the_callers_allocator_is_left_alone(labelled, small_model, tmp_path, monkeypatch):
    monkeypatch.setattr(heap, "platform", None)  # Any call of keep_heap now fails.
    rd.load_model(small_model).predict(rd.draw_fundus(0, 160)[0])
    assert rd.segment(labelled, tmp_path / "s", model=small_model, workers=1).ok == 6
