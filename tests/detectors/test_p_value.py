import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from tools.detectors.comparison import _p_value

counts = st.integers(0, 5000)


@given(counts, counts, counts, counts)
def test_the_p_value_is_a_binomial_tail(count, calm, usual, usually_calm):
    total, usual_total = count + calm + 1, usual + usually_calm + 1
    expected = binom.sf(count - 1, count + usual, total / (total + usual_total))
    assert _p_value(count, total, usual, usual_total) == pytest.approx(expected, 1e-6, 1e-290)
