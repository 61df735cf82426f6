import datetime

import numpy as np
import pyarrow as pa
import pytest

from retina_dask.basics.columns import Column
from retina_dask.views import gallery
from retina_dask.views.distributions import distribution
from retina_dask.views.splits import split_by
from retina_dask.views.wording import figure, percent, without_folders


def split(values):
    return split_by("column", pa.chunked_array([values]))


def test_few_values_are_groups_in_their_natural_order():
    found = split(["10", None, "9", "", "10"])
    assert found.labels == ["9", "10", "(missing)"]
    assert found.codes.tolist() == [1, 2, 0, 2, 1]


@pytest.mark.parametrize("kind", [int, float, str])
def test_many_numbers_are_quartered(kind):
    found = split([kind(age) for age in range(120, 40, -1)])
    assert found.labels == ["41 to 60", "61 to 80", "81 to 100", "101 to 120"]
    assert found.codes.tolist() == np.repeat([3, 2, 1, 0], 20).tolist()


def test_many_dates_are_quartered():
    found = split([datetime.date(2020, 1, day) for day in range(1, 21)])
    assert found.labels[0] == "2020-01-01 to 2020-01-05"


def test_many_words_keep_the_commonest_and_serial_numbers_tell_nothing():
    found = split([f"site {n}" for n in range(30) for _ in range(n + 1)])
    assert (found.labels[0], found.labels[-1], found.telling) == ("site 29", "(19 others)", True)
    assert not split([f"patient {n // 2}" for n in range(100)]).telling
    assert not split(["same"] * 5).telling
    assert not split([None] * 5).telling


@pytest.mark.parametrize("dtype", ["float64", "int64"])
@pytest.mark.parametrize("values", [[0], [7, 7], [0.3, 0.6, 0.9], [-4, 1e9], np.arange(5000) ** 2])
def test_a_histogram_accounts_for_every_value(values, dtype):
    found = distribution(Column("x", dtype, ""), np.array([*values, np.nan]), [])
    assert sum(found.bars) + found.beyond == found.overall.count == len(values)
    assert found.beyond <= 0.004 * len(values)
    assert len(found.bars) <= 62
    assert all(found.edges[0] <= tick <= found.edges[-1] + 1e-9 for tick in found.ticks)


def test_the_gallery_finds_what_was_planted():
    random = np.random.default_rng(0)
    names = gallery.KEY_MEASURES + gallery.KEY_QUALITIES
    values = {name: random.uniform(-1, 1, 200) for name in names}
    flags, ok = np.zeros(200, int), np.arange(200) != 3
    for column in values.values():
        column[[3, 10]] = 0
    values["calibre_mean"][20], values["sharpness"][30], flags[40] = -9, -50, 2
    choice = gallery.choose(values, ok, flags)
    assert (choice.typical[0], choice.worst[:2], choice.outliers) == (10, [40, 30], 1)
    assert choice.outlying[20].startswith("Mean calibre is unusually low")


def test_numbers_read_well():
    shown = [figure(x) for x in (0.0123456, 1.0354, 12.34, 1234.5, 7.0)]
    assert shown == ["0.0123", "1.035", "12.3", "1,234", "7"]
    shares = [percent(part, 50_000) for part in (0, 1, 1250, 49_999, 50_000)]
    assert shares == ["0%", "<0.1%", "2.5%", ">99.9%", "100%"]


def test_messages_lose_their_folders():
    message = "/a b/c/x.png is 1/2 of s3://bucket/y/z.png?key=secret, see '/home/me/w.tif'"
    assert without_folders(message, ["/a b/c/x.png", None]) == "x.png is 1/2 of z.png, see 'w.tif'"
