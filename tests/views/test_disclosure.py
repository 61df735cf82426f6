"""No box, bar or group may tell of fewer than five people."""

import datetime

import numpy as np
import pyarrow as pa
import pytest

from retina_dask.views.report.distributions import Box, histogram
from retina_dask.views.report.people import Members, People
from retina_dask.views.report.splits import split_by
from retina_dask.views.wording import figure, percent


def people_of(persons, copies=None):
    copies = pa.array(copies or [None] * len(persons), pa.string())
    columns = {"person": pa.array(persons, pa.string()), "duplicate_of": copies}
    return People.of(pa.table(columns | dict.fromkeys(("visit", "laterality"), copies)))


def split(values, name="column", persons=None):
    return split_by(name, pa.chunked_array([values]), people_of(persons or [None] * len(values)))


@pytest.mark.parametrize("count", [4, 5, 19, 20, 21, 60, 99, 100, 3000])
def test_marks_and_bars_have_five_people_on_their_far_side(count):
    random = np.random.default_rng(count)
    shapes = random.normal(size=count), random.pareto(1, count), random.poisson(2, count) + 0.0
    for values in map(np.sort, shapes):
        box, bars = Box.of(values), histogram(values)
        assert (box is None) == (count < 5)
        if box:
            pairs = [25, 75] * (count >= 20) + [5, 95] * (count >= 100)
            assert box.marks == pytest.approx(np.percentile(values, [50, *pairs]))
        assert bars or count < 60
        if bars:
            edges = [-np.inf, *(bar.high for bar in bars[:-1]), np.inf]
            assert [bar.people for bar in bars] == np.histogram(values, edges)[0].tolist()
            assert min(bar.people for bar in bars) >= 5


def test_a_wild_value_leaves_no_trace():
    values = np.sort(np.random.default_rng(0).normal(size=200))
    wild = np.concatenate([[-1e6], values[1:-1], [1e9]])
    assert (histogram(wild), Box.of(wild)) == (histogram(values), Box.of(values))


def test_people_are_counted_and_not_their_photographs():
    people = people_of(["a"] * 50 + ["b", None, None, None], [None] * 53 + ["a copy"])
    assert people.count(np.ones(54, bool)) == 4
    values = np.array([*range(50), 100, 7, np.nan, np.nan])
    assert Members(people, np.zeros(54, int), 1).means(values)[0].tolist() == [7, 24.5, 100]


def test_small_groups_are_pooled_or_left_out():
    sites = ["10"] * 5 + ["9"] * 5 + ["x"] * 40 + ["y"] * 3
    persons = [str(n) for n in range(10)] + ["one"] * 40 + ["p", "q", "r"]
    assert split(sites, "Site", persons).labels == ["9", "10"]
    found = split([*sites, None], "Site", [*persons, "s"])
    assert found.labels == ["9", "10", "Smaller groups together"]
    assert found.members.counts()[:3] == [5, 5, 5]
    assert len(split(list(range(30)) * 5, "site").labels) == 30


@pytest.mark.parametrize("kind", [int, float, str])
def test_many_numbers_are_banded_without_their_ends(kind):
    found = split([kind(age) for age in range(103, 23, -1)])
    assert found.labels == ["Under 40", "40 to under 60", "60 to under 80", "80 and over"]
    assert np.bincount(found.codes).tolist() == [16, 20, 20, 24]


@pytest.mark.parametrize("spell", [lambda day: day, lambda day: f"{day:%d/%m/%Y}"])
def test_dates_are_banded_by_year_however_many_share_one(spell):
    found = split([spell(datetime.date(year, 3, 14)) for year in (1950, 1970) for _ in range(9)])
    assert found.labels == ["1950 to under 1960", "1970 and over"]


def test_numbers_read_well():
    shown = [figure(x) for x in (0.0123456, 1.0354, 12.34, 99.97, 1234.5, 7.0)]
    assert shown == ["0.0123", "1.035", "12.3", "100", "1,234", "7"]
    shares = [percent(part, 50_000) for part in (0, 1, 1250, 49_999, 50_000)]
    assert shares == ["0%", "<0.1%", "2.5%", ">99.9%", "100%"]
