"""How near found landmarks are to marked ones."""

import math
from collections.abc import Iterable, Mapping
from statistics import fmean, median
from typing import Any, TypeAlias

from retina_dask.basics.arrays import Mask
from retina_dask.imaging.landmarks import Landmarks

# One image's scores, for the labels that it has. None is a landmark that was not found.
Scores: TypeAlias = Mapping[str, float | None]

_TITLES = {
    "disc_error": "Disc centre, error in pixels",
    "fovea_error": "Fovea, error in pixels",
    "disc_jaccard": "Disc outline, Jaccard",
}


def landmark_scores(found: Landmarks, marked: Landmarks, outlined: Mask | None) -> Scores:
    """All in the photograph's pixels. A blank outline, of a disc out of view, scores nothing."""
    scores: dict[str, float | None] = {}
    for name, ours, theirs in (
        ("disc", found.disc, marked.disc),
        ("fovea", found.fovea, marked.fovea),
    ):
        if theirs is not None:
            scores[f"{name}_error"] = None if ours is None else math.dist(ours, theirs)
    if outlined is not None and outlined.any():
        disc = found.disc_mask(outlined.shape)
        overlap = float((disc & outlined).sum() / (disc | outlined).sum())
        scores["disc_jaccard"] = overlap if found.disc_diameter else None
    return scores


def summarise(images: Iterable[Scores]) -> dict[str, dict[str, Any]]:
    """Each score's mean and median over the images that have it, and how many were left out."""
    images, summary = list(images), {}
    for name in _TITLES:
        if labelled := [scores[name] for scores in images if name in scores]:
            values = [value for value in labelled if value is not None]
            summary[name] = {
                "mean": fmean(values) if values else None,
                "median": median(values) if values else None,
                "images": len(values),
                "left_out": len(labelled) - len(values),
            }
    return summary


def describe(summary: Mapping[str, Mapping[str, Any]]) -> list[str]:
    lines = []
    for name, found in summary.items():
        figures = "mean {mean:.4g}, median {median:.4g} over {images:,} images; " * bool(
            found["images"]
        )
        lines.append(
            f"{_TITLES[name]}: {figures}{{left_out:,}} left out as not found".format(**found)
        )
    return lines
