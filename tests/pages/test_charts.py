import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.pages.charts import Axis, Chart
from monitor.words import number, percent

VALUES = st.none() | st.floats(-1e100, 1e100) | st.sampled_from([math.nan, math.inf])


@settings(derandomize=True, deadline=None)
@given(st.lists(VALUES, max_size=8))
def test_any_values_are_drawn_inside_the_chart(values):
    x = range(len(values))
    chart = Chart("any", Axis.of(x), Axis.of(values)).line(x, values).dots(x, values)
    assert 1 <= len(chart.y.ticks) <= 6
    for path in chart.paths:
        assert all(0 <= float(n) <= 100 for n in re.split("[Mh, ]", path.steps) if n)


def test_a_missing_value_leaves_a_gap():
    chart = Chart("gap", Axis(0, 4), Axis(0, 1)).line(range(5), [0, 1, None, 0.5, math.nan])
    assert chart.paths[0].steps == "M0,100 25,0h0M75,50h0"


def test_times_are_marked_at_round_moments():
    ticks = Axis.of_times([1_767_571_200 - 7000, 1_767_571_200 + 7000]).ticks
    assert [label for _, label in ticks] == ["23:00", "Jan 05", "01:00"]


@pytest.mark.parametrize(
    ("value", "written"),
    [
        (1234567, "1,234,567"),
        (1234.56, "1,234.6"),
        (0.0123456, "0.01235"),
        (-0.0, "0"),
        (1e30, "1e+30"),
    ],
)
def test_numbers(value, written):
    assert number(value) == written


def test_shares():
    assert [percent(share) for share in (0.5, 0.00123, 1)] == ["50%", "0.123%", "100%"]
