"""The `report` verb: a store as one HTML file that opens offline."""

from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location, check_writable, replacing
from retina_dask.basics.urls import absolute, is_url, local_path
from retina_dask.cohort.dictionary import table_dictionary
from retina_dask.imaging.columns import QUALITY_COLUMNS, QUALITY_FLAGS
from retina_dask.measures.columns import MAIN_MEASURES
from retina_dask.parallel.workers import worker_count
from retina_dask.store.columns import GEOMETRY_COLUMNS, OK
from retina_dask.store.reader import Store
from retina_dask.views import gallery, tally, wording
from retina_dask.views.accuracy import assess_accuracy
from retina_dask.views.distributions import distribution
from retina_dask.views.pictures import ERROR_COLOURS
from retina_dask.views.splits import choose_splits

_QUALITY = (
    *(column for column in QUALITY_COLUMNS if not column.internal),
    *(column for column in GEOMETRY_COLUMNS if column.name == "fov_diameter"),
)


def write_report(
    store: Location | Store,
    output: Location,
    asked: list[str],
    labels: Location | None,
    workers: int | None,
    progress: bool,
) -> Path:
    """Write the page, with splits by the columns `asked` for, and return its path."""
    store = Store.open(store, "segment", "measure")
    path = _output_path(output)
    worker_count(workers)
    facts = _describe(store, asked, workers)
    facts["accuracy"] = assess_accuracy(store, labels, workers, progress)
    with replacing(path) as partial:
        partial.write_text(_template().render(facts), encoding="utf-8")
    return path


def _output_path(output: Location) -> Path:
    url = absolute(output)
    if is_url(url):
        raise UsageError(f"cannot write a report to {url}; give a local path")
    path = Path(local_path(url))
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{output} would not open in a browser; end its name in .html")
    check_writable(path)
    return path


def _describe(store: Store, by: list[str], workers: int | None) -> dict[str, Any]:
    """All that the page says, accuracy apart."""
    splits, unsplit = choose_splits(store, by)
    numeric = [column.name for column in (*_QUALITY, *MAIN_MEASURES)]
    table = store.table.read(["status", "quality_flags", *numeric])
    ok = tally.has_status(table, OK)
    values = {name: np.where(ok, table[name].to_numpy(), np.nan) for name in numeric}
    flags = tally.flag_masks(table)
    flag_count = sum(flags.values(), np.zeros(len(ok), int))
    choice = gallery.choose(values, ok, flag_count)
    quality, measures = (
        [found for c in columns if (found := distribution(c, values[c.name], splits))]
        for columns in (_QUALITY, MAIN_MEASURES)
    )
    return {
        "name": wording.short_name(store.url),
        "info": store.info,
        "written": datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        "version": metadata.version("retina-dask"),
        "counts": tally.count_images(table, flag_count > 0)[0],
        "group_counts": [tally.count_images(table, flag_count > 0, split) for split in splits],
        "causes": tally.failure_causes(store),
        "flags": {flag: int(rows.sum()) for flag, rows in flags.items()},
        "flag_meanings": QUALITY_FLAGS,
        "splits": splits,
        "unsplit": unsplit,
        "split_at_first": bool(by),
        "quality": quality,
        "measures": measures,
        "choice": choice,
        "tiles": gallery.draw_tiles(store, choice, workers),
        "dictionary": table_dictionary(store).to_pylist(),
    }


def _template() -> jinja2.Template:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("retina_dask.views"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "words": wording.title,
        "figure": wording.figure,
        "of": wording.percent,
        "short": wording.short_name,
        "commas": "{:,}".format,
    }
    pages.globals |= {"gallery": gallery, "error_colours": ERROR_COLOURS}
    return pages.get_template("report.html")
