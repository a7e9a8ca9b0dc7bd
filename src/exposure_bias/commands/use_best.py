"""`exposure-bias use-best`: the best point of each search, written into its row."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import read_json, write_text
from exposure_bias.project import params
from exposure_bias.stages.questions import Study
from exposure_bias.stages.tuning.report import BEST
from exposure_bias.store import locks
from exposure_bias.store.migrations import round_trip
from exposure_bias.store.survey import Survey


def use_best() -> Iterator[str]:
    """Yields a line on each row. The file keeps its comments."""
    with locks.workflow():
        study = Study(settings := params.load_settings())
        if Survey(study.plan).must_run(report := study.report("tune")):
            raise UserError("The tuning is unfinished or out of date. Run `exposure-bias run tune` first.")
        points = read_json(Path(report.folder) / BEST)["points"]
        wanted = {key: row.changed(points.get(key, {})) for key, row in settings.written_rows.items()}
        content = round_trip.load(params.read_text(params.PARAMS))
        for key, point in points.items():
            for name in dict.fromkeys(name.partition(".")[0] for name in point):
                _set(content["rows"][key], name, wanted[key].model_dump()[name])
        changed = params.settings_in(params.PARAMS, text := round_trip.dump(content))
        if any(changed.written_rows[key].written() != row.written() for key, row in wanted.items()):
            raise UserError("Some rows share their settings through YAML's anchors. Write them out, and try again.")
        write_text(params.PARAMS, text)
    for key, point in points.items():
        edges = ", ".join(settings.searches[key].edges(point))
        values = ", ".join(f"{name}: {value}" for name, value in point.items())
        yield f"{key}: {values}." + (f" That is an edge of its search in {edges}, so extend that." if edges else "")
    before = set(report.inputs.values())
    if not before.issuperset(Study(changed).report("tune").inputs.values()):
        yield "Some rows now start or learn from a changed row. Tune again, so that their trials use it."


def _set(row: Any, name: str, value: Any) -> None:
    """A section is replaced, and not edited, since an alias may share it with another row."""
    if name not in row:
        round_trip.append(row, name, value)
    elif round_trip.plain(row[name]) != value:
        row[name] = round_trip.laid_out(value)
