import datetime

import pyarrow as pa
import pytest

from retina_dask.basics.errors import UsageError
from retina_dask.cohort.where import Condition

ROWS = pa.table(
    {
        "age": [40, 55, None, 70],
        "avr": [0.5, None, 0.7, 0.8],
        "site": ["Leeds", "A & B", None, "York"],
        "visit": ["0", "1", "10", None],
        "flags": ["blurred;dark", "", None, "dark"],
        "usable": [True, False, True, True],
        "blood pressure": [120, 140, 160, None],
        "class": pa.array(["a", "b", "a", None]).dictionary_encode(),
        "taken": [datetime.date(2020, month, 1) for month in (1, 2, 3, 4)],
    }
)


@pytest.mark.parametrize(
    "text",
    [
        "age > 50",
        "45 < age <= 70 and site != 'York'",
        "age > 50 & avr > 0.6 | site == 'Leeds'",
        "not (avr < 0.6)",
        "site == 'A & B'",
        "site in ['Leeds', 'York']",
        "site not in ('Leeds',)",
        "~usable or -avr * 100 / 2 < -36",
        "`blood pressure` - age > 82",
        "avr.isna() | age.notna() & usable",
        "visit.str.startswith('1') == True",
        "avr > 6e-1",
        "age == [40, 70]",
    ],
)
def test_a_condition_selects_what_pandas_selects(text):
    frame = ROWS.to_pandas()
    assert list(frame.index[Condition(text, ROWS.schema)(ROWS)]) == list(frame.query(text).index)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("site = 'Leeds' OR age IS NULL", [0, 2]),
        ("avr is not None AND site <> \u2018York\u2019", [0, 2]),
        ("visit == 0 or visit in (10, 2)", [0, 2]),
        ("visit > 2", [2]),
        ("age == '55'", [1]),
        ("'dark' in flags and 'blur' not in flags", [3]),
        ("class == 'a'", [0, 2]),
        ("taken >= '2020-03-01'", [2, 3]),
        ("usable == false", [1]),
        ("site in []", []),
    ],
)
def test_a_condition_as_people_write_it(text, rows):
    assert Condition(text, ROWS.schema)(ROWS).nonzero()[0].tolist() == rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Age > 3", "did you mean `age`"),
        ("site == Leeds", "put text in quotes"),
        ("age", "neither true nor false"),
        ("age >", "write it like"),
        ("", "write it like"),
        ("site > 3", "Leeds"),
        ("age == 'old'", "old"),
        ("taken > 3", "like with like"),
        ("age > [1, 2]", "write it like"),
        ("open('made', 'w')", "only columns"),
        ("site.__class__ == 1", "only columns"),
        ("age ** 9 ** 9 > 1", "only columns"),
        ("[age for age in site]", "no column 'for'"),
        ("(" * 500 + "usable" + ")" * 500, "write it like"),
    ],
)
def test_anything_else_is_refused_by_its_cause(text, cause):
    with pytest.raises(UsageError, match=cause):
        Condition(text, ROWS.schema)(ROWS)
