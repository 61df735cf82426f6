"""The outcome of scoring a store: pooled and per-image figures, as data and as text."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from statistics import fmean
from typing import Any

import numpy as np

from retina_dask.basics.arrays import Array
from retina_dask.basics.errors import DONE, SOME_FAILED
from retina_dask.evaluation.kinds import kind_scores
from retina_dask.evaluation.landmarks import Scores, describe, summarise
from retina_dask.evaluation.scores import SPECIFICITIES, decision_scores, scores

_HEADINGS = {
    "auc": "AUC",
    "dice": "Dice",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
}
# The text lists no more than this; `to_dict` has everything.
_MOST_ROWS, _MOST_NAMES = 50, 20


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Scores inside the field of view, against the first observer.

    `image_counts` and `observer_counts` hold each image's (2, 256) level counts by id, for the
    store and for the second observer. A store that is not `soft` kept masks only, and has no ROC
    curve. `not_scored` gives the reason for each paired image that is left out of the figures.
    `kind_counts` are the (5, 5) counts of the images whose arteries and veins are labelled.
    """

    image_counts: Mapping[str, Array]
    threshold: float = 0.5
    soft: bool = True
    observer_counts: Mapping[str, Array] = field(default_factory=dict)
    not_scored: Mapping[str, str] = field(default_factory=dict)
    unpaired_results: tuple[str, ...] = ()
    unpaired_files: tuple[str, ...] = ()
    training_images: tuple[str, ...] = ()
    landmark_scores: Mapping[str, Scores] = field(default_factory=dict)
    kind_counts: Mapping[str, Array] = field(default_factory=dict)

    @cached_property
    def counts(self) -> Array:
        """The counts of all scored images together."""
        return sum(self.image_counts.values(), np.zeros((2, 256), np.int64))

    @property
    def auc(self) -> float | None:
        """The pooled area under the ROC curve."""
        return self._scores(self.counts)["auc"]

    @property
    def dice(self) -> float | None:
        """The pooled Dice coefficient at the model's threshold."""
        return self._scores(self.counts)["dice"]

    @property
    def second_observer(self) -> dict[str, Any] | None:
        """The second observer's pooled scores, over the scored images that have one."""
        if not self.observer_counts:
            return None
        counts: Any = sum(self.observer_counts.values())
        return {"images": len(self.observer_counts)} | _defined(decision_scores(counts))

    @property
    def artery_vein(self) -> dict[str, Any] | None:
        """The pooled `accuracy`, `artery_dice` and `vein_dice`, and over how many `images`."""
        if not self.kind_counts:
            return None
        counts: Any = sum(self.kind_counts.values())
        return {"images": len(self.kind_counts)} | kind_scores(counts)

    @property
    def exit_status(self) -> int:
        return SOME_FAILED if self.not_scored else DONE

    @property
    def landmarks(self) -> dict[str, dict[str, Any]]:
        """For `disc_error`, `fovea_error` and `disc_jaccard`: mean, median, images and left_out."""
        return summarise(self.landmark_scores.values())

    def to_dict(self) -> dict[str, Any]:
        """Everything, ready for JSON. Top-level scores are pooled; an undefined one is None."""
        per_image = [{"id": id_} | self._scores(c) for id_, c in self.image_counts.items()]
        areas: list[Any] = [image["auc"] for image in per_image if image["auc"] is not None]
        by_id = {image["id"]: image for image in per_image}
        for id_, counts in self.kind_counts.items():
            by_id[id_]["artery_vein"] = kind_scores(counts)
        for id_, found in self.landmark_scores.items():
            by_id.setdefault(id_, {"id": id_}).update(found)
        return {
            "images": len(by_id),
            "threshold": self.threshold,
            **self._scores(self.counts),
            "mean_auc": fmean(areas) if areas else None,
            "second_observer": self.second_observer,
            "artery_vein": self.artery_vein,
            "landmarks": self.landmarks,
            "per_image": list(by_id.values()),
            "not_scored": dict(self.not_scored),
            "unpaired_results": list(self.unpaired_results),
            "unpaired_files": list(self.unpaired_files),
            "training_images": list(self.training_images),
        }

    def __str__(self) -> str:
        found = self.to_dict()
        images = len(self.image_counts)
        rows = [(image["id"], image) for image in found["per_image"] if images <= _MOST_ROWS]
        rows.append((f"Pooled ({images:,})", found))
        if observer := found["second_observer"]:
            rows.append((f"Second observer ({observer['images']:,})", observer))
        lines = [*_table(rows), "", f"Inside the field of view, at threshold {self.threshold:.3g}"]
        lines *= bool(images)
        if found["mean_auc"] is not None:
            lines.append(f"Mean AUC of an image: {found['mean_auc']:.4f}")
            along = (f"{found[f'sensitivity_at_{at}']:.4f} at {at}%" for at in SPECIFICITIES)
            lines.append(f"Sensitivity by specificity: {', '.join(along)}")
        if kinds := found["artery_vein"]:
            lines.append(
                f"Arteries and veins ({kinds['images']:,}): accuracy {_figure(kinds['accuracy'])}, "
                f"artery Dice {_figure(kinds['artery_dice'])}, "
                f"vein Dice {_figure(kinds['vein_dice'])}"
            )
        lines += describe(found["landmarks"])
        reasons = [f"{id_} ({reason})" for id_, reason in self.not_scored.items()]
        for title, names in (
            ("Training images, which flatter the scores", self.training_images),
            ("Not scored", reasons),
            ("In the store, with no label", self.unpaired_results),
            ("In the data set, with no pair", self.unpaired_files),
        ):
            lines += [f"{title} ({len(names):,}): {some_of(names)}"] * bool(names)
        return "\n".join(lines)

    def __repr__(self) -> str:
        figures = f"auc={_figure(self.auc)}, dice={_figure(self.dice)}"
        return f"Evaluation({len(self.image_counts)} images, {figures})"

    def _scores(self, counts: Array) -> dict[str, Any]:
        found = scores(counts, self.threshold)
        if not self.soft:
            found = dict.fromkeys(found, math.nan) | decision_scores(counts, self.threshold)
        return _defined(found)


def some_of(names: Iterable[str], most: int = _MOST_NAMES) -> str:
    """The first few names, for a message."""
    shown = list(islice(names, most + 1))
    return ", ".join(shown[:most]) + ", ..." * (len(shown) > most)


def _defined(found: Mapping[str, float]) -> dict[str, Any]:
    return {name: None if math.isnan(value) else value for name, value in found.items()}


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"


def _table(rows: list[tuple[str, Mapping[str, Any]]]) -> list[str]:
    cells = [["Image", *_HEADINGS.values()]]
    cells += [[name, *(_figure(row.get(key)) for key in _HEADINGS)] for name, row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return ["  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in cells]
