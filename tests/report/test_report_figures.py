import pytest
from hypothesis import given
from hypothesis import strategies as st

from ab_assets import figures
from ab_assets.report.text import RIGHT_TO_LEFT_NAME, printable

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


@given(st.floats(0, 1), st.floats(1e-300, 0.5))
def test_p_looks_below_its_threshold_exactly_when_it_is(p, threshold):
    for near in (p, threshold * (1 + (p - 0.5) / 1000)):
        shown, needed = figures.p_and_threshold(near, threshold)
        below = float(shown[1:]) <= float(needed) if shown[0] == "<" else float(shown) < float(needed)
        assert below == (near < threshold)


def test_a_value_is_written_alike_beside_each_treatment():
    assert figures.values([902.7, 895.6], beside=[1127.2])[0] == figures.values([902.7, 1127.2], beside=[895.6])[0]


@pytest.mark.parametrize(
    ("sentence", "names"),
    [
        ("In חדש, המרה (+8.5%) is better.", ["חדש", "המרה"]),
        ("Roll out גרסה 2.", ["גרסה 2"]),
        ("صفحة واحدة 1,200 units, v2_חדש 5% and חדש 2026-03-01", ["صفحة واحدة", "v2_חדש", "חדש"]),
        ("Größe and 新版", []),
    ],
)
def test_right_to_left_names_are_told_from_the_sentence(sentence, names):
    assert RIGHT_TO_LEFT_NAME.findall(sentence) == names
