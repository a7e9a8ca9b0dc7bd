import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from exposure_bias.reports.parts import claims
from exposure_bias.reports.parts.statistics import t_interval


@pytest.mark.parametrize("seeds", [2, 3, 10])
def test_the_paired_interval_against_scipy(seeds):
    first, second = np.random.default_rng(seeds).normal(size=(2, seeds))
    assert t_interval(first - second)[1:] == pytest.approx(tuple(stats.ttest_rel(first, second).confidence_interval()))


def test_one_seed_has_no_interval():
    interval = t_interval([-5.0])
    assert (math.isnan(interval.low), interval.sign, interval.show()) == (True, 0, "-5.00 (no interval)")


@pytest.mark.parametrize(
    ("gaps", "verdict"),
    [
        ([[-1, -1.1, -0.9], [-2, -2.1, -2]], "supported"),
        ([[-1, -1.1, -0.9], [-1, 1, -1]], "not resolved"),
        ([[-1, -1.1, -0.9], [1, 1.1, 0.9]], "contradicted"),
        ([[0.65, 1, 1.35]], "contradicted"),
        ([[0.65, 1, 1.35], [0, 1, -1], [0, 1, -1]], "not resolved"),  # the same gap, as one of three
        ([[-9]], "not resolved"),
        ([], "not resolved"),
    ],
)
def test_verdicts(gaps, verdict):
    assert claims.Claim("", {str(n): pd.Series(gap) for n, gap in enumerate(gaps)}).verdict() == verdict


@pytest.mark.parametrize(("sign", "verdict"), [(1, "supported"), (-1, "contradicted")])
def test_every_claim_points_the_way_that_the_paper_does(sign, verdict):
    def table(values):
        noise = np.random.default_rng(0).normal(0, 1e-3, (3, len(values)))
        return pd.DataFrame(noise + list(values.values()), columns=list(values))

    order = ["OURS", "RAML", "SS-0.99", "VAE", "WDROP-0.99", "LM"]
    ranked = table({name: sign * rank for rank, name in enumerate(order)})
    kl = table({"VAE": 0.35 - 0.3 * sign, "OURS-B": 0.35 + 0.3 * sign})
    found = claims.about_nll(ranked) + claims.about_training(ranked, kl, table({0.01: 1, 1: 1 + sign}))
    assert [claim.verdict() for claim in found] == [verdict] * 8
