import pandas as pd

from exposure_bias.stages.schmidt2019.curves import window


def curve(test_nlls):
    return pd.DataFrame({"train_nll": [52 - step / 4 for step in range(len(test_nlls))], "test_nll": test_nlls})


def shown(points, corners):
    low, high = corners
    return points.index[((low < points) & (points < high)).all(axis=1)].tolist()


def test_the_detail_of_figure_2_has_the_dip_of_each_epoch_and_not_the_start():
    best = curve([58, 55, 54.2, 54.4, 54.3, 54.1, 54.4, 54.3, 54.2, 54.6])
    other = best + 0.03
    corners = window([other, best])
    assert shown(best, corners) == shown(other, corners) == [2, 3, 4, 5, 6, 7, 8]


def test_one_bad_row_of_many_stays_out_of_the_detail():
    curves = [curve([58, 50.2, 50, 50.1]) + step / 200 for step in range(9)] + [curve([56, 55, 57])]
    assert [len(shown(each, window(curves))) for each in curves] == [3] * 9 + [0]


def test_a_short_run_has_only_its_minimum_in_the_detail():
    assert shown(curve([58, 56]), window([curve([58, 56])])) == [1]
    assert shown(curve([50.0]), window([curve([50.0])])) == [0]
