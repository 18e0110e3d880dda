from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crosshunt.errors import UserError
from crosshunt.readers.text.times import AmbiguousDates, Period, date_order_of, parse_times

MOMENT = datetime(2024, 4, 19, 13, 5, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    "value",
    [
        *(1713531909, 1713531909.0, 1713531909000, 1713531909000000, 1713531909000000000),
        *(
            "1713531909",
            "1713531909,0",
            "1,713,531,909.000",
            "1.713.531.909,0",
            " 1713531909 ",
            "1713531909000",
            "1713531909000000000",
        ),
        *("1.713531909E+09", "2024-04-19T13:05:09Z", "2024-04-19T15:05:09.000000+0200", "20240419130509"),
        *("2024-04-19 08:05:09 -05:00", "2024/04/19 13:05:09.000", "2024-04-19 13:05:09 UTC"),
        *("19/04/2024 13:05:09", "4/19/2024 1:05:09 PM", "19.04.24 13:05:09", "19-Apr-2024 13:05:09"),
        *("Apr 19, 2024 @ 13:05:09.000", "Fri, 19 Apr 2024 13:05:09 GMT", "Fri Apr 19 13:05:09 2024"),
        *("2024-04-19T13:05:09.000000000Z", "20240419T130509Z", MOMENT, MOMENT.replace(tzinfo=None)),
    ],
)
def test_spellings_of_one_moment(value):
    assert parse_times(pl.Series([value, None])).to_list() == [MOMENT, None]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.datetimes(datetime(1975, 1, 1), datetime(2036, 1, 1)),
    st.sampled_from(["%Y-%m-%d %H:%M:%S.%f", "%d %B %Y %I:%M:%S.%f %p", "%d.%m.%Y %H:%M:%S,%f"]),
    st.sampled_from(["UTC", "Europe/Prague", "America/New_York"]),
)
def test_local_times_agree_with_zoneinfo(moment, spelling, zone):
    expected = moment.replace(tzinfo=ZoneInfo(zone), fold=0).astimezone(UTC)
    assert parse_times(pl.Series([moment.strftime(spelling)]), zone)[0] == expected


def test_timezone_leaves_epochs_and_named_zones_alone():
    column = pl.Series(["2024-04-19 15:05:09", "1713531909", "2024-04-19T13:05:09Z"])
    assert parse_times(column, "Europe/Prague").to_list() == [MOMENT] * 3


def test_a_skipped_hour_is_still_a_time():
    skipped = parse_times(pl.Series(["2024-03-31 02:30:00"]), "Europe/Prague")
    assert skipped[0] == datetime(2024, 3, 31, 1, 30, tzinfo=UTC)


def test_what_is_no_time_is_null():
    column = pl.Series(["soon", "", "-", "2024-13-45 10:00", "-5", "nan", "inf", "2024-04-19 13:05:09 CEST"])
    assert parse_times(column).null_count() == len(column)


def test_ambiguous_dates_are_settled_by_other_dates_or_refused():
    assert parse_times(pl.Series(["01/02/2024", "13/02/2024"]))[0].month == 2
    assert parse_times(pl.Series(["01/02/2024"]), date_order="mdy")[0].month == 1
    assert date_order_of([pl.Series(["01/02/2024"]), pl.Series(["01/22/2024"])]) == "mdy"
    with pytest.raises(AmbiguousDates, match=r"a\.csv: '01/02/2024'.*date_order"):
        parse_times(pl.Series(["01/02/2024"]), place="a.csv")


def test_a_period_includes_its_start_and_not_its_end():
    period = Period.parse("2024-04-19 15:05:09", MOMENT + timedelta(seconds=1), "Europe/Prague")
    times = pl.Series([MOMENT + timedelta(seconds=step) for step in (-1, 0, 1)] + [None])
    assert period.holds(times).to_list() == [False, True, False, False]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("yesterday",), "since"),
        ((20240419,), "date or epoch"),
        (("2024-02-01", "2024-01-01"), "not before"),
        (("2024-02-01", None, "prague"), "Europe/Prague"),
    ],
)
def test_bad_periods_name_the_cause(arguments, cause):
    with pytest.raises(UserError, match=cause):
        Period.parse(*arguments)


def test_times_that_a_spreadsheet_rounded_are_refused():
    with pytest.raises(UserError, match=r"rounded.*1\.74099E\+12"):
        parse_times(pl.Series(["1.74099E+12", "1.741E+12"]))
    exact = parse_times(pl.Series(["1.740990001e+09", "1.74099e+09"]))
    assert exact.dt.epoch("s").to_list() == [1740990001, 1740990000]


def test_a_period_follows_the_order_of_dates():
    assert [Period.parse("03/04/2025", date_order=order).since.month for order in ("mdy", "dmy")] == [3, 4]
