import json

import pytest
from reference import CPU

from exposure_bias.bench import measure, workload
from exposure_bias.report.published import TABLE_1


def test_every_entry_is_timed_and_the_ratios_follow_from_the_rates():
    result = measure.measure(*workload.synthetic(50), CPU, "float32", rounds=1, warm_up=1, hidden=8)
    rates = json.loads(json.dumps(result))["tokens_per_second"]
    assert set(rates) >= {"limit", "plain", "seq2seq", "BSO", "ConBSO", *TABLE_1}
    assert result["time_over_likelihood"]["OURS"] == rates["VAE"] / rates["OURS"]
    assert result["time_over_likelihood"]["BSO"] == rates["seq2seq"] / rates["BSO"]
    assert result["tokens_per_sentence"] == pytest.approx(13, abs=0.3)
    assert "OURS-DET" in measure.table(result | {"device": "cpu", "threads": 1, "corpus": "synthetic"})
