"""The advice on what would settle a comparison."""

import pandas as pd

from exposure_bias.reports.render.document import Document
from exposure_bias.reports.verdicts import rule, wording


def test_the_advice_names_the_setting_where_that_and_not_the_test_set_is_too_small():
    line = {"label": "A", "baseline": "B", "title": "NLL", "task": "", "decoder": "", "reading": rule.UNCLEAR}
    line |= {"largest_gain": 0.06, "effect": 0.1, "items_lacking": 9.41}
    lines, document = pd.DataFrame([line | {"measure": measure} for measure in ("whole", "part")]), Document("")
    wording.add_outlook(document, lines, {"part": "some.setting"})
    assert [row[-1] for row in document.tables[0].rows] == [
        "more cannot help: the test set would have to be 9.5 times as large",
        "more cannot help: some.setting would have to be 9.5 times as large",
    ]
