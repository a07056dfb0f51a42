import pytest
from hypothesis import given
from hypothesis import strategies as st

from ab_assets import figures
from ab_assets.report.text import printable

FINITE = st.floats(-1e300, 1e300)


@pytest.mark.parametrize(
    ("listed", "share", "shown"),
    [
        ([0.171415, 0.186051], True, ["17.14%", "18.61%"]),
        ([0.105, 0.08], False, ["0.1050", "0.0800"]),
        ([1135.0, 1140.0], False, ["1,135", "1,140"]),
        ([1e9 + 0.01, 1e9 + 0.02], False, ["1,000,000,000.01", "1,000,000,000.02"]),
        ([9.99996, 10.00001], False, ["9.99996", "10.00001"]),
        ([-10.5, None], False, ["-10.50", "–"]),
        ([None, None], True, ["–", "–"]),
        ([0.0, 2.5e-9], False, ["0", "2.500e-09"]),
    ],
)
def test_values(listed, share, shown):
    assert figures.values(listed, share=share) == shown


@given(FINITE, FINITE)
def test_values_look_different_exactly_when_they_are(control, treatment):
    first, second = (float(text.replace(",", "")) for text in figures.values([control, treatment]))
    assert (first < second, first == second) == (control < treatment, control == treatment)
    assert (first, second) == pytest.approx((control, treatment), rel=0.05, abs=0)


@pytest.mark.parametrize(
    ("write", "value", "shown"),
    [
        (figures.p_value, 5.5e-89, "<0.0001"),
        (figures.p_value, 0.0, "<0.0001"),
        (figures.p_value, 0.00155, "0.0015"),
        (figures.p_value, 0.0449, "0.045"),
        (figures.p_value, None, "–"),
        (figures.lift, 0.5, "+50.0%"),
        (figures.lift, -0.00003, "-0.003%"),
        (figures.lift, 18.53, "+1,853%"),
        (figures.chance, 1.0, ">99.9%"),
        (figures.chance, 0.0, "<0.1%"),
        (figures.duration, 0.001, "1 min"),
        (figures.duration, 240, "10 days"),
    ],
)
def test_single_figures(write, value, shown):
    assert write(value) == shown


def test_only_what_steers_a_terminal_is_escaped():
    assert printable("a\x1b[2J\n\x9b\u202e") == r"a\x1b[2J\n\x9b\u202e"
    assert printable("新\u3000版 é\xa0%") == "新\u3000版 é\xa0%"
