"""The evidence for the grade's limits: how far harm to a good photograph moves its measurements.

A move is the root mean square, over the main measures, of the change as a multiple of the usual
difference between two photographs of one eye.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd

import retina_dask
from benchmarks.harness import data, print_table, quick, scratch, selected
from retina_dask.basics.arrays import Array
from retina_dask.decoding.photographs import decode_photograph, read_bytes
from retina_dask.imaging.columns import QUALITY_GRADES
from retina_dask.imaging.fov import Field, find_field

MEASURES = [
    "vessel_density",
    "fractal_dimension",
    "calibre_mean",
    "tortuosity_distance",
    "crae",
    "crve",
]
_SETS = {
    "DRIVE": "DRIVE",
    "HRF": "HRF",
    "CHASE_DB1": "CHASE_DB1",
    "Fundus-AVSeg": "Fundus-AVSeg/images",
    "STARE": "STARE",
    "Mixed cameras, many chosen as hard": "wild",
}
_OTHER_CAMERAS = ("HRF/images/01_h.jpg", "HRF/images/02_g.jpg", "Fundus-AVSeg/images/002_N.jpg")


def _spokes(field: Field) -> Array:
    """Each pixel's place as a complex number, in radii from the centre."""
    y, x = np.indices(field.mask.shape, np.float32)[..., None]
    return (x - field.centre_x + 1j * (y - field.centre_y)) * 2 / field.diameter


def _noisy(rgb: Array, levels: float = 1.5) -> Array:
    return rgb + levels * np.random.default_rng(0).standard_normal(rgb.shape, np.float32)


def _blur(rgb: Array, field: Field, thousandths: float) -> Array:
    return _noisy(cv2.GaussianBlur(rgb, (0, 0), thousandths * field.diameter / 1000))


def _haze(rgb: Array, field: Field, share: float) -> Array:
    return _noisy((1 - share) * rgb + share * rgb[field.mask].mean(0) * field.mask[..., None])


def _darkness(rgb: Array, field: Field, gain: float) -> Array:
    return _noisy(rgb * gain)


def _brightness(rgb: Array, field: Field, gain: float) -> Array:
    return rgb * gain


def _shadow(rgb: Array, field: Field, left: float) -> Array:
    return _noisy(rgb * (1 - (1 - left) / (1 + np.exp(-6 * (_spokes(field).imag - 0.3)))))


def _smaller(rgb: Array, field: Field, diameter: float) -> Array:
    zoom = diameter / field.diameter
    return cv2.resize(rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)


def _squashed(rgb: Array, field: Field, width: float) -> Array:
    return cv2.resize(rgb, None, fx=width, fy=1, interpolation=cv2.INTER_AREA)


def _strokes(colour: int) -> Callable[[Array, Field, float], Array]:
    def draw(rgb: Array, field: Field, count: float) -> Array:
        rgb, centre = rgb.copy(), np.array([field.centre_x, field.centre_y])
        for start, way in np.random.default_rng(0).uniform(-1, 1, (int(count), 2, 2)):
            ends = centre + field.diameter * (0.3 * start + np.array([[0], [0.12]]) * way)
            cv2.line(rgb, *ends.astype(int), (colour,) * 3, round(field.diameter / 300))
        return rgb

    return draw


class Harm(NamedTuple):
    do: Callable[[Array, Field, float], Array]
    amounts: tuple[float, ...]
    scores: tuple[str, ...]


HARMS = {
    "blur": Harm(_blur, (1, 1.5, 2, 2.5, 3, 4), ("sharpness", "blur")),
    "haze": Harm(_haze, (0.3, 0.5, 0.6, 0.7, 0.8), ("vessel_contrast", "vessel_coverage")),
    "darkness": Harm(_darkness, (0.35, 0.25, 0.17, 0.12, 0.08), ("underexposed",)),
    "brightness": Harm(_brightness, (1.6, 1.9, 2.2, 2.6), ("overexposed",)),
    "shadow": Harm(_shadow, (0.25, 0.15, 0.08, 0.03), ("evenness",)),
    "smaller": Harm(_smaller, (500, 400, 320, 256, 200), ("fov_diameter",)),
    "squashed": Harm(_squashed, (0.96, 0.92, 0.86, 0.75), ("fov_aspect",)),
    "white strokes": Harm(_strokes(255), (5, 15, 45), ("glare_share",)),
    "black strokes": Harm(_strokes(0), (3, 10, 30), ("drawn_share",)),
}


def main() -> None:
    """Print the moves that each harm causes, and the grades of the public sets."""
    repeats = segmented(data("repeats", "repeats.csv"))
    eyes = repeats.groupby(["person", "laterality"])
    apart = eyes[MEASURES].diff()
    # A robust standard deviation, since a few of the pairs have a poor photograph.
    error = 1.4826 * apart.abs().median()
    print_table("Repeat error", MEASURES, [[f"{value:.3g}" for value in error]])
    rank = repeats["quality_grade"].map(list(QUALITY_GRADES).index)
    worst = rank.groupby(eyes.ngroup()).transform("max").map(list(QUALITY_GRADES).__getitem__)
    moves = _moves(apart, error)[eyes.cumcount() > 0].groupby(worst)
    print_table(
        "Repeat pairs, by the worse photograph's grade",
        ["Grade", "Pairs", "Median move"],
        ([grade, len(some), f"{some.median():.1f}"] for grade, some in moves),
    )
    good = repeats["path"][(worst == "good") & (eyes.cumcount() == 0)]
    originals = [*good[:: len(good) // 6 + 1], *(data(name) for name in _OTHER_CAMERAS)]
    print_table(
        f"Harm to {len(originals)} good photographs: medians",
        ["Harm", "Amount", "Scores", "Move", *QUALITY_GRADES],
        _harm_rows(originals[:1] if quick() else originals, error),
    )
    print_table(
        "Grades",
        ["Set", "Photographs", *QUALITY_GRADES, "Flags"],
        (
            _grades(name, segmented(data(_SETS[name])))
            for name in selected(_SETS)[: 1 if quick() else None]
        ),
    )


def segmented(photographs: Path) -> pd.DataFrame:
    with scratch() as folder:
        retina_dask.segment(photographs, folder / "store", workers=1, progress=False)
        return retina_dask.open_table(folder / "store")


def _moves(change: pd.DataFrame, error: pd.Series) -> pd.Series:
    """Null if calibre is, as it is for a photograph that is far out of focus."""
    return (((change / error) ** 2).mean(axis=1) ** 0.5).where(change["calibre_mean"].notna())


def harmed(originals: list[Path]) -> pd.DataFrame:
    """A row for each photograph, harm and amount, with the change in each measure."""
    cases = [("none", 0.0), *((n, a) for n in selected(HARMS) for a in HARMS[n].amounts)]
    rows = []
    with scratch() as folder:
        for number, path in enumerate(originals):
            rgb = decode_photograph(read_bytes(str(path)), 1000).rgb
            field, exact = find_field(rgb), rgb.astype(np.float32)
            for name, amount in cases:
                pixels = HARMS[name].do(exact, field, amount) if amount else exact
                file = folder / f"{len(rows)}.bmp"
                cv2.imwrite(str(file), cv2.convertScaleAbs(pixels.clip(0)[..., ::-1]))
                rows.append((file.name, number, name, amount))
        columns = ["path", "original", "harm", "amount"]
        pd.DataFrame(rows, columns=columns).to_parquet(folder / "harmed.parquet")
        table = segmented(folder / "harmed.parquet")
    before = table[table["harm"] == "none"].set_index("original")[MEASURES]
    table[MEASURES] -= before.loc[table["original"]].to_numpy()
    return table[table["harm"] != "none"]


def _harm_rows(originals: list[Path], error: pd.Series) -> Iterator[list[object]]:
    for (name, amount), rows in harmed(originals).groupby(["harm", "amount"], sort=False):
        scores = ", ".join(f"`{score}` {rows[score].median():.3g}" for score in HARMS[name].scores)
        move = _moves(rows[MEASURES], error).median()
        yield [name, f"{amount:g}", scores, f"{move:.1f}", *_counts(rows)]


def _grades(name: str, table: pd.DataFrame) -> list[object]:
    flags = Counter(table["quality_flags"].dropna().str.split(";").explode())
    listed = ", ".join(f"`{flag}` {count}" for flag, count in flags.most_common())
    return [name, len(table), *_counts(table), listed]


def _counts(table: pd.DataFrame) -> list[int]:
    return [int((table["quality_grade"] == grade).sum()) for grade in QUALITY_GRADES]
