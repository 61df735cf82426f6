"""Putting the report together."""

import re
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location
from retina_dask.basics.versions import __version__
from retina_dask.cohort.dictionary import table_dictionary
from retina_dask.cohort.outliers import DEVIATIONS, site_column
from retina_dask.cohort.outputs import check_output, write_output
from retina_dask.imaging.columns import QUALITY_FLAGS, QUALITY_GRADES
from retina_dask.imaging.overlay import VESSEL_COLOURS
from retina_dask.parallel.resources import worker_count
from retina_dask.store.reader import Store
from retina_dask.views.pictures import ERROR_COLOURS
from retina_dask.views.report import accuracy as scoring
from retina_dask.views.report import examples as showing
from retina_dask.views.report.figures import Figures
from retina_dask.views.report.people import FEWEST
from retina_dask.views.report.splits import MOST_GROUPS, split_columns
from retina_dask.views.wording import KEY_QUALITIES, template

_MOST_CAUSES = 20


def write_report(
    store: Location | Store,
    output: Location,
    asked: list[str],
    labels: Location | None,
    examples: bool,
    overwrite: bool,
    workers: int | None,
    progress: bool,
) -> Path:
    """Write the page, with splits by the columns `asked` for, and return its path."""
    store = Store.open(store, "segment", "measure")
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{output} would not open in a browser; end its name in .html")
    worker_count(workers)
    splits = split_columns(store, asked)
    check_output(store, output, overwrite)

    figures = Figures(store, [*splits, *scoring.COLUMNS, *showing.COLUMNS * examples])
    rows = figures.rows
    splits = [name for name in splits if name in asked or rows[name].null_count < len(rows)]
    tiles = showing.draw_examples(figures, workers) if examples else {}
    accuracy = scoring.assess_accuracy(figures, labels, examples, workers, progress)
    page = template("report.html").render(
        figures=figures,
        info=store.info,
        written=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        version=__version__,
        causes=_causes(figures.status.failures),
        breakdowns=[
            one
            for one in map(figures.breakdown, splits)
            if len(one.groups) > 1 or one.name in (*asked, site_column(store))
        ],
        unsplit=[name for name in store.info.own_schema.names if name not in splits],
        site=site_column(store),
        with_examples=examples,
        tiles=tiles,
        accuracy=accuracy,
        columns={column.name: column for column in store.info.declared},
        dictionary=table_dictionary(store).to_pylist(),
        fewest=FEWEST,
        most_groups=MOST_GROUPS,
        deviations=DEVIATIONS,
        key_qualities=KEY_QUALITIES,
        flag_meanings=QUALITY_FLAGS,
        grade_meanings=QUALITY_GRADES,
        vessel_colours=VESSEL_COLOURS,
        error_colours=ERROR_COLOURS,
    )
    shown = [tile.number for some in tiles.values() for tile in some]
    shown += [one.number for one in accuracy.error_maps] if accuracy else []
    return write_output(store, output, page.encode(), overwrite, shown)


def _causes(failures: dict[str, int]) -> dict[str, int]:
    """The commonest causes. A user's own stage may word one with a name or a number in it."""
    causes: Counter[str] = Counter()
    for place, (cause, count) in enumerate(failures.items()):
        is_plain = re.fullmatch(r"[A-Za-z' ,-]{1,80}", cause) and place < _MOST_CAUSES
        causes[cause if is_plain else "other causes"] += count
    return dict(causes.most_common())
