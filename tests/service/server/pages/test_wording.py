"""Numbers and names as the report prints them."""

import pytest

from service.model.report.wording import number, shortened


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (-0.0, "0"),
        (2.2104, "2.21"),
        (-0.012345, "−0.0123"),
        (26_979.6, "26,980"),
        (999_999.9, "1e6"),
        (6e9, "6e9"),
        (3.14159e-12, "3.14e−12"),
    ],
)
def test_a_number_is_short(value, text):
    assert number(value) == text


def test_a_long_name_keeps_both_its_ends():
    assert shortened("Neighborhood=NoRidge", 15) == "Neighbo…NoRidge"
    assert shortened("a\tb", 15) == "a b"
