"""Finding a run's folder from what a user calls it."""

from contextlib import chdir
from pathlib import Path

from exposure_bias.config import PARAMS, load_settings
from exposure_bias.errors import UserError
from exposure_bias.plan import Experiment
from exposure_bias.workflow import store


def find_run(name: str | Path, seed: int | None, project: str | Path = ".", system: bool = False) -> Path:
    """A folder stands for itself. A name is a row's key or label, or with `system` a system of Table 2."""
    for path in (Path(name).expanduser(), Path(project, name)):
        if path.name == "model.pt" and path.is_file():
            return path.parent
        if (path / "model.pt").is_file():
            return path
    if not Path(project, PARAMS).is_file():
        raise UserError(
            f"'{name}' is not a folder with a model.pt, and there is no {Path(project, PARAMS)} to find it in."
        )
    with chdir(project):
        experiment = Experiment(load_settings())
        seed = experiment.settings.seeds[0] if seed is None else seed
        job = experiment.system(str(name), seed) if system else experiment.train(experiment.row_named(str(name)), seed)
        folder = Path(job.folder)
        for place in (folder, store.SPARE / folder):
            if store.is_finished(place):
                return place.resolve()
    raise UserError(
        f"{job.title} has not been trained with the current settings and code. Run "
        f"`exposure-bias run {'table2' if system else 'table1'}`, or give the folder of an earlier run."
    )
