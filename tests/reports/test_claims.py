import numpy as np
import pandas as pd
import pytest

from exposure_bias.reports.verdicts import fairness
from exposure_bias.reports.verdicts.rule import Evidence
from exposure_bias.stages.schmidt2019 import claims


def about_nll(nll, withheld=False):
    caveat = fairness.Caveat("not converged" * withheld)
    return claims.about_nll(list(nll), lambda a, b: (Evidence.of(nll[a] - nll[b]), caveat), 0.1)


def table(values):
    noise = np.random.default_rng(0).normal(0, 1e-3, (3, len(values)))
    return pd.DataFrame(noise + list(values.values()), columns=list(values))


def test_a_claim_on_a_withheld_comparison_is_withheld():
    claim = about_nll(table({"VAE": 1, "LM": 50}), withheld=True)[0]
    assert claim.verdict() == ("withheld", "VAE below LM: not converged.")
    assert claim.published == {"VAE below LM": pytest.approx(53.01 - 52.66)}


@pytest.mark.parametrize(
    ("gaps", "published", "verdict"),
    [
        ([[-1, -1.1, -0.9], [-2, -2.1, -2]], {}, "supported"),
        ([[-1, -1.1, -0.9], [-1, 1, -1]], {}, "not resolved"),
        ([[-1, -1.1, -0.9], [1, 1.1, 0.9]], {}, "contradicted"),
        ([[0.65, 1, 1.35]], {}, "contradicted"),
        ([[0.65, 1, 1.35], [0, 1, -1], [0, 1, -1]], {}, "not resolved"),  # the same gap, as one of three
        ([[-9]], {}, "not resolved"),
        ([[-0.02, -0.021, -0.019]], {}, "too small to matter"),
        ([[0.01, -0.01, 0]], {"0": 0.14}, "ruled out at this scale"),
        ([[0.1, -0.1, 0]], {"0": 0.14}, "not resolved"),
    ],
)
def test_verdicts(gaps, published, verdict):
    claim = claims.Claim("", {str(number): Evidence.of(gap) for number, gap in enumerate(gaps)}, 0.1, published)
    assert claim.verdict()[0] == verdict


@pytest.mark.parametrize(("sign", "verdict"), [(1, "supported"), (-1, "contradicted")])
def test_every_claim_points_the_way_that_the_paper_does(sign, verdict):
    order = ["OURS", "RAML", "SS-0.99", "VAE", "WDROP-0.99", "LM"]
    ranked = table({name: sign * rank for rank, name in enumerate(order)})
    kl = table({"VAE": 0.35 - 0.3 * sign, "OURS-B": 0.35 + 0.3 * sign})
    found = about_nll(ranked) + claims.about_training(ranked, kl, table({0.01: 1, 1: 1 + sign}))
    assert [claim.verdict()[0] for claim in found] == [verdict] * 8


def test_a_kl_that_grows_by_a_hundredth_of_a_nat_supports_nothing():
    growth = claims.about_training(pd.DataFrame(), pd.DataFrame(), table({0.01: 0, 1: 0.01}))[-1]
    assert growth.verdict()[0] == "too small to matter"
