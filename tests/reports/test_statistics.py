import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from exposure_bias.reports.parts import claims, fairness, power
from exposure_bias.reports.parts.statistics import t_interval
from exposure_bias.reports.tune import on_edge


def about_nll(nll, withheld=False):
    return claims.about_nll(nll, lambda a, b: (nll[a] - nll[b], fairness.Standing(withheld, "not converged")))


def test_a_claim_on_a_withheld_comparison_is_withheld():
    claim = about_nll(pd.DataFrame({"VAE": [1, 1.1, 0.9], "LM": 50.0}), withheld=True)[0]
    assert (claim.verdict(), claim.evidence()) == ("withheld", "VAE below LM is not converged.")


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
    found = about_nll(ranked) + claims.about_training(ranked, kl, table({0.01: 1, 1: 1 + sign}))
    assert [claim.verdict() for claim in found] == [verdict] * 8


@pytest.mark.parametrize(
    ("gaps", "verdict"),
    [
        ([0.01, -0.01, 0], "ruled out at this scale"),
        ([0.1, -0.1, 0], "not resolved"),
        ([-0.02, -0.021, -0.019], "supported"),
    ],
)
def test_a_claim_is_ruled_out_when_the_papers_gain_does_not_fit(gaps, verdict):
    nll = pd.DataFrame({"VAE": np.array(gaps) + 50, "LM": 50.0})
    claim = about_nll(nll)[0]
    assert claim.published == {"VAE below LM": pytest.approx(53.01 - 52.66)}
    scaled = claims.Claim("", {"a": pd.Series(gaps)}, {"a": 0.14})
    assert scaled.verdict() == verdict


@pytest.mark.parametrize("count", [3, 5, 1700])  # seeds, and skewed test sentences
def test_intervals_cover_a_known_effect_95_times_in_100(count):
    generator = np.random.default_rng(count)
    noise = generator.normal(size=(4000, count)) if count < 10 else generator.gamma(2, size=(4000, count)) - 2
    intervals = [t_interval(-0.1 + 0.05 * draw) for draw in noise]
    assert np.mean([low < -0.1 < high for _, low, high in intervals]) == pytest.approx(0.95, abs=0.012)


def detects(generator, effect, sd, seeds, trials):
    gaps = generator.normal(-effect, sd, (trials, int(seeds)))
    return stats.ttest_1samp(gaps, 0, axis=1, alternative="less").pvalue < 0.025


@pytest.mark.parametrize("sd", [0.04, 0.1, 0.3])
def test_the_seeds_needed_are_the_fewest_with_80_percent_power(sd):
    generator, seeds = np.random.default_rng(0), power.seeds_needed(0.1, sd)
    assert detects(generator, 0.1, sd, seeds, 40_000).mean() > 0.795
    assert detects(generator, 0.1, sd, seeds - 1, 40_000).mean() < 0.805


@pytest.mark.parametrize(("sd", "pilot"), [(0.1, 3), (0.2, 3), (0.2, 5)])
def test_the_seeds_advised_after_a_pilot_give_80_percent_power(sd, pilot):
    generator = np.random.default_rng(0)
    estimates = np.quantile(generator.normal(-0.1, sd, (20_000, pilot)).std(1, ddof=1), (np.arange(25) + 0.5) / 25)
    found = [detects(generator, 0.1, sd, power.seeds_advised(0.1, seen, pilot), 1200).mean() for seen in estimates]
    assert np.mean(found) == pytest.approx(0.81, abs=0.03)


def test_one_seed_gives_no_advice():
    assert math.isnan(power.seeds_advised(0.1, math.nan, 1))
    assert power.seeds_needed(1e-9, 1) == math.inf


def test_the_edge_of_a_grid():
    points = [{"rate": rate, "dropout": dropout, "fixed": 1, "name": "a"} for rate in (1, 2, 3) for dropout in (0, 0.3)]
    assert on_edge(points, points[2]) == []
    assert on_edge(points, points[5]) == ["rate", "dropout"]
