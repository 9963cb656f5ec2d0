import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from support import PUBLIC_DATA, needs_public_data

from vqtools import InputError, OptionError, check_drift
from vqtools.data.dataset import Reading
from vqtools.data.loading import load
from vqtools.model.timeline import times_of

MOMENTS = pd.to_datetime(["2024-03-25 15:04:00", "2023-12-01 00:30:00", "1999-01-02 12:00:00"])


def seconds(cells, **options):
    return times_of(load(pd.DataFrame({"t": cells}), Reading(**options)), "t").times.tolist()


def wandering(seed):
    noise = np.random.default_rng(seed).normal(size=(3000, 3))
    return (
        pd.DataFrame(lfilter([0.436], [1, -0.9], noise, axis=0))
        .add_prefix("x")
        .assign(t=range(3000))
    )


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M:%S.%f",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y, %H:%M",
        "%d-%b-%y %H:%M",
        "%a, %d %b %Y %H:%M:%S +0000",
        "%B %d, %Y %I:%M%p",
        "%Y年%m月%d日 %H:%M",
    ],
)
def test_times_however_they_are_spelled(form):
    assert seconds(MOMENTS.strftime(form)) == [moment.timestamp() for moment in MOMENTS]


def test_typed_and_numeric_times():
    expected = [moment.timestamp() for moment in MOMENTS]
    zoned = MOMENTS.tz_localize("UTC").tz_convert("Asia/Kolkata")
    for cells in (MOMENTS, zoned, zoned.strftime("%d %b %Y %H:%M %z"), np.multiply(expected, 1000)):
        assert seconds(cells) == expected
    assert seconds([20240325, None, 19990102]) == [1711324800, 1711324800, 915235200]


def test_an_open_date_order_is_named_not_guessed():
    with pytest.raises(
        InputError, match=r'row 1, column "t": "02/03/2024" could have.*--date-order'
    ):
        seconds(["01/01/2024", "02/03/2024"])
    assert seconds(["02/03/1970"], date_order="dmy") == [60 * 86400]
    with pytest.raises(InputError, match='"2024-02-30" is not a date'):
        seconds(["2024-02-28", "2024-02-30"])


def test_the_holdout_is_the_latest_rows():
    table = pd.DataFrame(
        {"x": np.random.default_rng(0).normal(size=2000), "t": np.arange(2000) // 30}
    )
    table.loc[1590:, "x"] += 1
    result = check_drift(table.sample(frac=1, random_state=0), time="t")
    assert (result.drift, result.rows) == (True, 410)


def test_rows_that_move_together_raise_no_false_alarm():
    tables = [wandering(seed) for seed in range(20)]
    assert sum(check_drift(table).drift for table in tables) >= 15
    assert sum(check_drift(table, time="t").drift for table in tables) <= 2
    shifted = tables[0].assign(x0=lambda table: table.x0 + 2 * (table.t >= 2400))
    assert check_drift(shifted, time="t").changes[0].drift


@needs_public_data
def test_bike_sharing_split_by_days_is_no_drift_but_the_next_year_is():
    bikes = pd.read_csv(PUBLIC_DATA / "tables" / "bike_hour.csv")
    first, second = (bikes[bikes.yr == year].drop(columns="yr") for year in (0, 1))
    alarms = 0
    for seed in range(12):
        drawn = first.dteday.isin(
            np.random.default_rng(seed).permutation(first.dteday.unique())[:182]
        )
        alarms += check_drift(first[drawn], first[~drawn], time="dteday").drift
    assert alarms <= 1
    assert check_drift(first, second, time="dteday").changes[0].column in ("registered", "cnt")


@pytest.mark.parametrize(
    ("every", "code"), [("week", "W"), ("monthly", "M"), ("1q", "Q"), ("24 hours", "D")]
)
def test_periods_are_the_calendars(every, code):
    times = pd.date_range("2023-11-20", periods=3000, freq="97min")
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=3000), "t": times})
    periods = check_drift(table[:1000], table[1000:], time="t", every=every).periods
    expected = times[1000:].to_period(code).start_time.value_counts().sort_index()
    assert [(p.period, p.rows) for p in periods] == [(f"{t:%F}", n) for t, n in expected.items()]


def test_one_bad_period_is_drift_though_the_whole_hides_it():
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=30_000), "t": range(30_000)})
    table.loc[20_000:20_199, "x"] += 1
    assert not check_drift(table, holdout=0.5, time="t").drift
    result = check_drift(table, holdout=0.5, time="t", every=200)
    assert (result.drift, [p.period for p in result.periods if p.drift]) == (True, ["20000"])


def test_a_bad_period_is_explained():
    with pytest.raises(OptionError, match="fortnight"):
        check_drift(wandering(0), time="t", every="fortnight")
    with pytest.raises(InputError, match="plain numbers"):
        check_drift(wandering(0), time="t", every="day")
