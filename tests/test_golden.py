import json

import golden
import renew_digests


def test_every_job_computes_what_it_did_when_its_values_were_recorded(tmp_path):
    computed, recorded = golden.compute(tmp_path), json.loads(golden.GOLDEN.read_bytes())
    revisions = [{name: entry["revisions"] for name, entry in each.items()} for each in (computed, recorded)]
    assert revisions[0] == revisions[1], "Run `make digests`."
    assert renew_digests.unannounced(computed, recorded) == {}


def test_the_digests_are_up_to_date():
    assert renew_digests.outdated() == [], "Run `make digests`."


def test_a_changed_result_needs_a_raised_revision():
    def study(data=1.0, loss=2.0, **revisions):
        return {
            "data": {"revisions": revisions.get("of_data", {}), "inputs": [], "values": {"mean": data}},
            "run": {"revisions": revisions.get("of_run", {}), "inputs": ["data"], "values": {"loss": loss}},
        }

    raised = {"a module": 2}
    assert list(renew_digests.unannounced(study(loss=2.01), study())) == ["run"]
    assert list(renew_digests.unannounced(study(loss=2.01, of_data=raised), study())) == ["run"]
    for changed in (study(loss=2.000001), study(loss=2.01, of_run=raised), study(1.1, 2.01, of_data=raised)):
        assert not renew_digests.unannounced(changed, study())
