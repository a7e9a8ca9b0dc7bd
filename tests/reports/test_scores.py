import numpy as np

from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports.verdicts import scores
from exposure_bias.reports.verdicts.scores import ItemScores


def test_scores_are_stored_exactly_and_in_less_than_eight_bytes_an_item(tmp_path):
    info, items = MeasureInfo("nll", "NLL", "lower"), np.random.default_rng(0).gamma(4, 13, 5000).astype("float32")
    table = [
        ItemScores("lm", 1, info, 52.0, items.tolist(), groups=[number // 2 for number in range(5000)]),
        ItemScores("lm", 2, info, None, test="news", obstacle="it loops"),
        ItemScores("ours", 1, info, 0.2, [0.1, 0.1 + 0.2]),
    ]
    scores.save(tmp_path, table)
    assert scores.load(tmp_path) == table
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 8 * 5000
