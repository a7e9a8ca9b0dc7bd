"""The section `tasks`: every row runs on each of them."""

from typing import Any

from exposure_bias.base.settings import Section, refuse_unknown, subsection
from exposure_bias.data.settings import CorpusSettings
from exposure_bias.modeling.models.settings import ModelSettings
from exposure_bias.modeling.training.settings import TrainingSettings
from exposure_bias.reports.listing import ALL_TASKS
from exposure_bias.store.plan import Hardware
from exposure_bias.study.rows import SECTIONS

# These describe one source, and so do not carry over to another.
OF_THE_SOURCE = ("address", "sha256", "extra_tests", "input_field", "group_field", "size", "prompts_only")


class Task(Section):
    """The study's sections, with the task's overrides."""

    corpus: CorpusSettings
    model: ModelSettings = subsection()
    training: TrainingSettings = subsection()


def with_whole_tasks(content: dict[str, Any]) -> dict[str, Any]:
    """`params.yaml`, with the study's sections written into each task. Its own `corpus` becomes the first task's."""
    if not (isinstance(tasks := content["tasks"], dict) and tasks):
        raise ValueError("tasks should hold a name and settings for each, as in {news: {corpus: news.txt}}")
    whole = {}
    for name, task in tasks.items():
        if not (isinstance(name, str) and name.isidentifier() and name.isascii()) or name == ALL_TASKS:
            raise ValueError(f"tasks: '{name}' cannot name a task. Use letters, digits and _, and not '{ALL_TASKS}'")
        task = _settings(task, f"tasks.{name}")
        try:
            refuse_unknown(task, list(SECTIONS))
        except ValueError as error:
            raise ValueError(f"tasks.{name}: {error}") from None
        whole[name] = {key: _merged(key, content.get(key), task.get(key), name) for key in SECTIONS}
    return content | {"tasks": whole, "corpus": next(iter(whole.values()))["corpus"]}


def _merged(section: str, shared: Any, own: Any, task: str) -> dict[str, Any]:
    if section == "corpus":
        shared, own = ({"source": each} if isinstance(each, str) else each for each in (shared, own))
    shared, own = _settings(shared, section), _settings(own, f"tasks.{task}.{section}")
    is_other_source = "source" in shared and own.get("source", shared["source"]) != shared["source"]
    left_out = Hardware.model_fields if section == "training" else OF_THE_SOURCE if is_other_source else ()
    return {name: value for name, value in shared.items() if name not in left_out} | own


def _settings(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict | None):
        raise ValueError(f"{name} should hold settings, as in {{name: value}}, not {value!r}")
    return value or {}
