"""The rule of verdicts, against closed forms and in simulated studies."""

import math

import numpy as np
import pytest
from scipy import stats

from exposure_bias.reports.verdicts import power, rule
from exposure_bias.reports.verdicts.rule import Evidence, Interval

SD, ITEMS = 0.04, 1000  # of a paired difference over seeds, where the rows are alike
CASES = ["equal", "spread tenfold", "one wild row", "a wild baseline"]


def studies(rows, seeds, case="equal", error=0.0, count=4000, sd=SD):
    """Each row's mean difference from a shared baseline, and the variance of that mean over seeds."""
    generator, sds = np.random.default_rng([rows, seeds]), np.ones(1 + rows)
    if case == "spread tenfold":
        sds = np.geomspace(10**-0.5, 10**0.5, 1 + rows)
    sds[:2] *= {"one wild row": (1, 10), "a wild baseline": (5, 1)}.get(case, 1)
    values = generator.normal(0, sds[:, None] * sd / 2**0.5, (count, 1 + rows, seeds))
    gaps = values[:, 1:] - values[:, :1]
    return gaps.mean(2) + generator.normal(0, error, (count, rows)), gaps.var(2, ddof=1) / seeds


def half_widths(variances, seeds, error):
    floored = np.maximum(variances, rule.floor_of(variances, seeds))
    return rule.half_widths(floored, seeds, error**2, ITEMS, variances.shape[1])


def test_the_simulations_use_the_rule_itself():
    means, variances = studies(10, 3, "spread tenfold", count=1)
    found = rule.intervals(
        [Evidence(*pair[:1], 3, pair[1], ITEMS, 0.02**2) for pair in zip(*means, *variances, strict=True)]
    )
    assert [each.high - each.mean for each in found] == pytest.approx(half_widths(variances, 3, 0.02)[0])


@pytest.mark.parametrize("seeds", [2, 3, 5, 10])
@pytest.mark.parametrize("rows", [1, 3, 10, 30])
def test_at_most_7_in_100_null_studies_hold_a_verdict(rows, seeds):
    for case in CASES:
        for error in (0, 0.02, 0.04):
            means, variances = studies(rows, seeds, case, error, count=2000)
            assert (abs(means) > half_widths(variances, seeds, error)).any(1).mean() <= 0.07, (case, error)


@pytest.mark.parametrize("error", [0, 0.02])
@pytest.mark.parametrize("rows", [1, 3, 10])
def test_a_gain_of_five_sds_is_found_in_85_of_100(rows, error):
    means, variances = studies(rows, 3, error=error)
    assert (means + 5 * SD > half_widths(variances, 3, error)).mean() >= 0.85


def test_the_two_variances_add_up_to_that_of_the_mean():
    """Seeds, items and their interaction have the deviations 1, 3 and 2."""
    generator = np.random.default_rng(0)
    tables = sum(generator.normal(0, sd, (3000, *shape)) for sd, shape in ((1, (4, 1)), (3, (1, 20)), (2, (4, 20))))
    found = Evidence(*np.mean([Evidence.of(table.mean(1), table) for table in tables], 0))
    assert (found.seed_variance, found.item_variance) == pytest.approx((1 / 4 + 4 / 80, 9 / 20), rel=0.05)


@pytest.mark.parametrize("over_seeds", [True, False])
@pytest.mark.parametrize("count", [2, 3, 50])
def test_one_comparison_with_one_source_of_chance_is_the_t_test(count, over_seeds):
    gaps = np.random.default_rng(count).normal(0.4, size=count)
    [found] = rule.intervals([Evidence.of(gaps) if over_seeds else Evidence.of([gaps.mean()], [gaps])])
    expected = stats.ttest_1samp(gaps, 0)
    assert found[1:] == pytest.approx((*expected.confidence_interval(), expected.pvalue), rel=1e-4)


def test_seeds_that_agree_on_a_rare_event_show_nothing():
    [found] = rule.intervals([Evidence.of([1 / 70] * 2, np.eye(70)[:2])])
    assert found.reading("lower") == "cannot tell"


def test_one_seed_without_items_has_no_interval_and_an_undefined_row_spoils_no_other():
    [alone] = rule.intervals([Evidence.of([-5.0])])
    assert (alone.sign, alone.show()) == (0, "-5.00 (no interval)")
    undefined, other = rule.intervals([Evidence.of([math.nan] * 3), Evidence.of([1, 1.01, 0.99])])
    assert (undefined.show(), other.sign) == ("undefined", 1)


@pytest.mark.parametrize(
    ("ends", "better", "reading"),
    [
        ((-0.3, -0.05), "lower", "better"),
        ((-0.3, -0.05), "higher", "worse"),
        ((0.05, 0.3), None, "higher"),
        ((-0.09, -0.01), "lower", "as good"),
        ((-0.09, 0.09), "lower", "as good"),
        ((-0.11, 0.01), "lower", "cannot tell"),
    ],
)
def test_readings(ends, better, reading):
    assert Interval(sum(ends) / 2, *ends).reading(better, 0.1) == reading


@pytest.mark.parametrize(("rows", "error"), [(1, 0), (10, 0), (5, 0.015)])
def test_the_seeds_advised_after_a_pilot_give_80_percent_power(rows, error):
    pilots = studies(rows, 3, sd=0.1)[1]
    pilots = np.maximum(pilots, rule.floor_of(pilots, 3))[:, 0]
    found = []
    for variance in np.quantile(pilots, (np.arange(8) + 0.5) / 8):
        seeds = power.seeds_advised(0.1, Evidence(0, 3, variance, ITEMS, error**2), rows)
        means, variances = studies(rows, seeds, error=error, count=500, sd=0.1)
        found.append((means + 0.1 > half_widths(variances, seeds, error)).mean())
    assert 0.77 < np.mean(found) < 0.92


def test_no_number_of_seeds_makes_up_for_a_small_test_set():
    pilot = Evidence(0, 3, 1e-4, ITEMS, 0.1**2)
    assert power.seeds_advised(0.1, pilot, 1) == math.inf
    assert power.items_lacking(0.1, pilot, 1) == pytest.approx((1.96 + 0.84) ** 2, rel=0.01)
    assert math.isnan(power.seeds_advised(0.1, pilot._replace(seeds=1), 1))


def paired(generator, accuracy, gain, seeds, items, count, groups=None):
    """Right or wrong, for a row and its baseline. Half of the items go the same way in every seed."""
    units = items if groups is None else groups.max() + 1

    def side(share):
        own, steady = generator.random((count, seeds, units)), generator.random((count, 1, units))
        right = np.where(np.arange(units) % 2, own, steady) < share
        return (right if groups is None else right[..., groups]).astype(float)

    return zip(side(accuracy + gain), side(accuracy), strict=True)


def readings(sides, effect=None, groups=None):
    found = [Evidence.of_scores((ours - theirs).mean(1), ours, theirs, groups) for ours, theirs in sides]
    means, seeds, over_seeds, items, over_items = np.array(found).T
    halves = rule.half_widths(over_seeds, seeds, over_items, items, 1)
    assert halves.min() > 0
    return np.array(
        [
            Interval(mean, mean - half, mean + half).reading("higher", effect)
            for mean, half in zip(means, halves, strict=True)
        ]
    )


@pytest.mark.parametrize("seeds", [1, 3])
@pytest.mark.parametrize("items", [3, 10, 30, 200, 1000])
def test_right_or_wrong_gives_under_7_in_100_false_readings(items, seeds):
    generator = np.random.default_rng([items, seeds])
    for accuracy in (0.5, 0.9, 0.995):
        assert (readings(paired(generator, accuracy, 0, seeds, items, 500)) != "cannot tell").mean() < 0.07
        for effect in (0.01, 0.1, 0.3):  # the true loss just matters
            assert (
                readings(paired(generator, accuracy, -effect, seeds, items, 300), effect) == "as good"
            ).mean() < 0.07


@pytest.mark.parametrize(
    "sizes",
    [[20] * 50, [10] * 5, [1] * 40 + [60, 100], list(range(1, 21))],
    ids=["50 of 20", "5 of 10", "two large", "1 to 20"],
)
def test_groups_of_items_do_too(sizes):
    generator, groups = np.random.default_rng(len(sizes)), np.repeat(np.arange(len(sizes)), sizes)
    normal = generator.normal(size=(600, 2, 1, len(sizes)))[..., groups] + generator.normal(
        0, 0.3, (600, 2, 3, len(groups))
    )
    for sides in (normal, list(paired(generator, 0.8, 0, 3, 0, 600, groups))):
        assert (readings(sides, groups=groups) != "cannot tell").mean() < 0.07
    assert (readings(normal) != "cannot tell").mean() > 0.2  # if the groups were not known


def test_a_gain_in_accuracy_is_found():
    assert (readings(paired(np.random.default_rng(0), 0.5, 0.08, 3, 1000, 300)) == "better").mean() >= 0.85


def test_seeds_that_agree_exactly_give_no_interval_without_items():
    assert rule.intervals([Evidence.of([1, 1, 1])])[0].show() == "1.00 (no interval)"
