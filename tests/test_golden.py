import json

import golden


def test_every_job_computes_what_it_did_when_its_values_were_recorded(tmp_path):
    computed, recorded = golden.compute(tmp_path), json.loads(golden.GOLDEN.read_bytes())
    assert computed.keys() == recorded.keys()
    changes = {name: golden.differences(values, recorded[name]["values"]) for name, (_, values) in computed.items()}
    assert {name: change for name, change in changes.items() if change} == {}
