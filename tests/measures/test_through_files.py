"""Drawn masks of other sizes, measured from files as a user would."""

import math

import numpy as np
import pytest
from PIL import Image

import retina_dask
from tests.measures.shapes import length, line, placed, sine, stroke
from tests.views.archive import write_manifest

WAVE = sine(0.04, 0.25, 3)


def shapes_of(side):
    def drawn(curve, degrees):
        return stroke(placed(side * curve, degrees, side / 2 * (1 + 1j)), side / 100, side=side)

    arm = line(0, 0.4 * side) / side
    return {
        "line": drawn(line(-0.4 * side, 0.4 * side) / side, 22.5),
        "wave": drawn(WAVE, 70),
        "fork": drawn(arm, 10) | drawn(arm, 70) | drawn(arm, 220),
        "empty": np.zeros((side, side), bool),
    }


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("masks"), []
    y, x = np.mgrid[:512, :512]
    carpet = np.ones((1, 1), bool)
    for _ in range(6):
        carpet = np.kron(carpet, np.arange(9).reshape(3, 3) != 4)
    masks = {f"{name}-{n}": mask for n in (400, 1100) for name, mask in shapes_of(n).items()}
    for name, mask in (masks | {"triangle": x & y == 0, "carpet": np.pad(carpet, 8)}).items():
        Image.fromarray(mask).save(folder / f"{name}.png")
        Image.fromarray(np.ones_like(mask)).save(folder / f"{name}-fov.png")
        for id_, fov in ((name, ""), (f"{name}-fov", f"{name}-fov.png")):
            rows.append({"id": id_, "path": f"{name}.png", "fov": fov, "pixel_spacing_um": 10})
    manifest = write_manifest(folder / "masks.csv", rows)
    retina_dask.measure(manifest, folder / "store", workers=1, progress=False)
    return retina_dask.open_table(folder / "store").set_index("id")


@pytest.mark.parametrize("fov", ["", "-fov"])
@pytest.mark.parametrize("side", [400, 1100])
def test_vessels(table, side, fov):
    straight, wave, fork, empty = (
        table.loc[f"{name}-{side}{fov}"] for name in ("line", "wave", "fork", "empty")
    )
    assert straight["calibre_mean"] * straight["fov_diameter"] == pytest.approx(side / 100, abs=0.1)
    assert straight["calibre_mean_um"] == pytest.approx(side / 10, abs=1)
    assert straight["tortuosity_distance"] <= 1.005
    assert wave["tortuosity_distance"] == pytest.approx(length(WAVE) / 0.75, rel=0.01)
    assert (fork["junction_count"], fork["endpoint_count"]) == (1, 3)
    assert fork["branching_angle"] == pytest.approx(60, abs=3)
    assert empty["vessel_density"] == 0
    assert empty["length_density":"artery_density"].isna().all()


@pytest.mark.parametrize("fov", ["", "-fov"])
def test_fractals(table, fov):
    found = table.loc[[f"triangle{fov}", f"carpet{fov}"], "fractal_dimension"].tolist()
    assert found == pytest.approx([math.log2(3), math.log(8, 3)], abs=0.05)


@pytest.mark.parametrize("photographs", ["DRIVE/training/images/*", "HRF/images/0[1-4]*"])
def test_exported_masks_measure_as_their_photographs_did(data, tmp_path, photographs):
    quiet = {"workers": 1, "progress": False}
    retina_dask.segment(sorted(data.glob(photographs)), tmp_path / "first", **quiet)
    retina_dask.export(tmp_path / "first", masks=tmp_path / "masks", **quiet)
    retina_dask.measure(tmp_path / "masks", tmp_path / "again", **quiet)
    names = ["vessel_density", "vessel_length", "fractal_dimension", "tortuosity_distance"]
    names += ["junction_count", "endpoint_count"]
    first, again = (retina_dask.open_table(tmp_path / s)[names].mean() for s in ("first", "again"))
    assert again.to_dict() == pytest.approx(first.to_dict(), rel=0.02)
