import pytest

from benchmarks.suite.scoring import score


@pytest.mark.parametrize(
    ("family", "scenario"), [("clinic", "off"), ("store", "mislabelled"), ("building", "mixed")]
)
def test_the_default_comes_near_the_reference_on_a_slice(family, scenario):
    assert score(None, family, scenario, "auto", 0) > 0.9


def test_junk_does_no_harm_on_a_slice():
    assert score(None, "orchard", "junk", "auto", 0) >= score(None, "orchard", "junk", "alone", 0)
