"""Refusing rows that make no sense, before any job."""

import math

from pydantic import ValidationError

from exposure_bias.base.errors import UserError
from exposure_bias.base.settings import explain
from exposure_bias.modeling.measures import registry as measures
from exposure_bias.modeling.models.kinds import BUILT_IN
from exposure_bias.reports.listing import on_task
from exposure_bias.study.row_settings import RowSettings
from exposure_bias.study.rows import Row

MAX_PARAMETERS = 2 * 10**9  # of a model from scratch. Training holds about 20 bytes for each
_MOST_WORDS = 500_000  # a larger `vocabulary` usually just means all the words


def check_rows(settings: RowSettings) -> None:
    if len({task.corpus.task == "text" for task in (settings.tasks or {}).values()}) > 1:
        raise ValueError("tasks: they share one main measure, so either all of them or none must be plain text")
    for key, row in settings.rows.items():
        _check_sources(settings, key, row, [key])
    for key, row in sorted(settings.rows.items(), key=lambda item: len(settings.starts_of(item[1]))):
        _check_sections(settings, key, row)
    _check_measures(settings)
    parts = (settings.training_of(row).accumulate for row in settings.rows.values())
    if (processes := settings.training.processes) > max(parts, default=1):
        raise ValueError(
            f"training.processes: they share the `accumulate` batches of a step, and no row has {processes}. "
            f"Set `accumulate` to {processes}, and lower `batch_size` to keep the size of a step."
        )
    for key, row in settings.rows.items():
        check_row(settings, key, row)
    if (settings.model.lora or settings.model.prompt) and not any(
        settings.model_of(row).pretrained for row in settings.rows.values()
    ):
        raise ValueError("model: lora and prompt need `pretrained`")
    for key in (key for key, row in settings.rows.items() if row.baseline_key is not None):
        _check_baseline(settings, key)


def check_row(settings: RowSettings, key: str, row: Row) -> None:
    """It may be a point of a grid, and not among the settings' rows."""
    _check_sources(settings, key, row, [key])
    _check_sections(settings, key, row)
    for check in (_size_fault, _task_fault, _training_fault, _start_fault, _teacher_fault):
        if fault := check(settings, row):
            raise ValueError(f"rows.{key}{fault}")


def _check_measures(settings: RowSettings) -> None:
    strategies = settings.decoding.all_strategies()
    for name in map(settings.in_full, settings.evaluation.measures):
        if fault := _measure_fault(name, max(strategy.draws for strategy in strategies), needs_direction=False):
            raise ValueError(f"evaluation.measures: {fault}")
    if (main := settings.in_full(settings.evaluation.main or "nll")) != "nll":
        if fault := _measure_fault(main, strategies[0].draws):
            raise ValueError(f"evaluation.main: {fault}")
        if not any(map(settings.decodes, settings.rows_of_table1().values())):
            raise ValueError("evaluation.main: on plain text it can only be nll, since there are no outputs to score")
    if settings.corpus.prompts_only and not measures.file_of(settings.in_full(settings.main)):
        raise ValueError(
            "with `corpus.prompts_only` there are no references, so `evaluation.main` must be your own measure"
        )


def _check_sources(settings: RowSettings, key: str, row: Row, chain: list[str]) -> None:
    """Of the rows that it starts and learns from."""
    for name, other in (("start_from", row.start_key), *row.teacher_keys.items()):
        if other is None:
            continue
        if other not in settings.rows:
            allowed = ", ".join(settings.written_rows) + ", or a pretrained model as OWNER/NAME" * (
                name != "start_from"
            )
            raise ValueError(f"rows.{key}.{name}: there is no row '{on_task(other, '')}'. Allowed: {allowed}")
        if other in chain:
            verb = "start from" if name == "start_from" else "teach"
            raise ValueError(f"rows.{key}.{name}: these rows {verb} each other in a circle: {', '.join(chain)}")
        _check_sources(settings, other, settings.rows[other], [*chain, other])


def _check_sections(settings: RowSettings, key: str, row: Row) -> None:
    for section, of in (
        ("corpus", settings.corpus_of),
        ("model", settings.model_of),
        ("training", settings.training_of),
    ):
        try:
            of(row)
        except ValidationError as error:
            raise ValueError(explain(error, within=("rows", key, section)).strip()) from None
        except (UserError, ValueError) as error:  # from a user's kind of model
            raise ValueError(f"rows.{key}.{section}: {error}") from None


def _size_fault(settings: RowSettings, row: Row) -> str | None:
    """A larger model is more likely a slip than a plan."""
    model, corpus = settings.model_of(row), settings.corpus_of(row)
    sides = 1 if corpus.task == "text" else 2
    squares = sides * model.depth * model.of_kind.layer_size((model.feed_forward or 4 * model.hidden) / model.hidden)
    of_words = (sides * model.hidden + settings.vectors.dimensions) * min(corpus.vocabulary, _MOST_WORDS)
    if (count := round(squares * model.hidden**2) + of_words) > MAX_PARAMETERS and not model.pretrained:
        return (
            f": about {count:,} parameters exceed the limit of {MAX_PARAMETERS:,}. Lower model.hidden, model.layers or "
            "corpus.vocabulary"
        )
    return None


def _task_fault(settings: RowSettings, row: Row) -> str | None:
    task, model = settings.corpus_of(row).task, settings.model_of(row)
    kind, fitting = model.of_kind, [name for name, other in BUILT_IN.items() if other.can_do(task)]
    if task == "text" and not kind.on_text:
        others = " or ".join(f"`kind: {name}`" for name in fitting)
        return f": the {kind.name} is an encoder-decoder, and plain text has no input. Use {others}"
    if task != "text" and not kind.on_pairs:
        return f": the {kind.name} cannot read an input. For `task: {task}`, set `model.kind` to {' or '.join(fitting)}"
    if task == "ordering" and model.pretrained:
        return ": word ordering needs a vocabulary of whole words, which a pretrained model does not have"
    if not model.pretrained and (
        given := {"lora", "prompt"} & {name for name, value in settings.overrides(row, "model").items() if value}
    ):
        return f": `model.{min(given)}` needs `model.pretrained`"
    if row.latent and task != "text":
        return ": a model of pairs cannot be latent. Set `latent: false`"
    if row.latent and not row.needs.latent:
        return f": {row.method} scores whole outputs, and a latent model has only a bound on those. Set `latent: false`"
    if row.latent and not kind.can_be_latent:
        return f": a {kind.name} cannot be latent. Set `latent: false`, or `model: {{kind: gru}}`"
    if not row.is_trained and not model.pretrained:
        return ": `method: none` trains nothing, so it needs `model.pretrained`"
    if row.has_raw_scores and task == "text":
        return f": {row.method} learns to rank the outputs for an input, and plain text has none. Set `corpus.task`"
    if row.needs.outputs and settings.corpus_of(row).prompts_only:
        return f": {row.method} learns from the corpus's outputs, and with `corpus.prompts_only` there are none"
    strategies = [*settings.decoding.all_strategies(), settings.training_of(row).strategy]
    if (row.has_raw_scores or task == "ordering") and (
        drawing := [each for each in strategies if each.needs_probabilities]
    ):
        why = "the scores of its method are no probabilities" if row.has_raw_scores else "word ordering needs a search"
        return f": it cannot be decoded by '{drawing[0].name}', since {why}. Use beams or greedy"
    try:
        row.check_task(task)
    except ValueError as error:
        return f": {error}"
    return None


def _training_fault(settings: RowSettings, row: Row) -> str | None:
    training = settings.training_of(row)
    if training.optimizer == "adagrad" and training.weight_decay:
        return ": weight decay is AdamW's. With `optimizer: adagrad`, set `training.weight_decay` to 0"
    for name in row.reward_fields:
        if fault := _measure_fault(settings.method_of(row)[name]):
            return f".{name}: {fault}"
    criterion = training.criterion
    if criterion == "nll":
        return (
            None
            if settings.has_nll(row) or not row.is_trained
            else f": {row.method} has no NLL here, so `training.criterion` cannot be nll"
        )
    if fault := _measure_fault(criterion, training.strategy.draws):
        return f".training.criterion: {fault}"
    if criterion != measures.file_of(criterion) and not settings.decodes(row):
        return f": plain text has no reference, so `training.criterion` cannot be {criterion}"
    return None


def _measure_fault(name: str, draws: float = math.inf, needs_direction: bool = True) -> str | None:
    """`draws` is the number of outputs that it gets for each input."""
    try:
        if measures.measure_class(name).better is None and needs_direction:
            return f"{name} must say in `better` whether higher or lower is better"
    except UserError as error:
        return str(error)
    if (k := (measures.passing(name) or (1,))[0]) > draws:
        return f"pass@{k} needs a strategy such as {{samples: {k}}}. For a main measure or a criterion, list it first"
    return None


def _start_fault(settings: RowSettings, row: Row) -> str | None:
    if row.start_key is None:
        return None
    start = settings.rows[row.start_key]
    if not row.is_trained:
        return ".start_from: `method: none` trains nothing, so it cannot start from a row"
    if row.latent != start.latent:
        return f".start_from: it needs the `latent` of {row.start_key}, whose weights it takes"
    ours, theirs = settings.model_of(row), settings.model_of(start).model_dump()
    if others := [
        f"model.{name}" for name, value in ours.model_dump().items() if name != "dropout" and value != theirs.get(name)
    ]:
        return f".start_from: the weights of {row.start_key} do not fit another {' and '.join(others)}"
    return _vocabulary_fault(settings, row, row.start_key, "start_from")


def _teacher_fault(settings: RowSettings, row: Row) -> str | None:
    for field, teacher in zip(row.teacher_roles, settings.teachers_of(row).values(), strict=True):
        name = row.method_settings[field]
        if teacher.latent:
            return f".{field}: {name} is latent, and a teacher must be deterministic"
        if teacher.has_raw_scores:
            return f".{field}: the scores of {name} are no probabilities, so it cannot teach"
        if bool(settings.model_of(teacher).pretrained) != bool(settings.model_of(row).pretrained):
            return f".{field}: {name} has another vocabulary, since only one of the two is pretrained"
        if field in row.teacher_keys and (fault := _vocabulary_fault(settings, row, row.teacher_keys[field], field)):
            return fault
    return None


def _vocabulary_fault(settings: RowSettings, row: Row, key: str, setting: str) -> str | None:
    """A pretrained model keeps its vocabulary on any corpus."""
    ours, theirs = settings.corpus_of(row), settings.corpus_of(settings.rows[key]).model_dump()
    if (others := [f"corpus.{name}" for name, value in ours if value != theirs[name]]) and not settings.model_of(
        row
    ).pretrained:
        return f".{setting}: with another {' and '.join(others)}, it would not have the vocabulary of {key}"
    return None


def _check_baseline(settings: RowSettings, key: str) -> None:
    row, chain = settings.rows[key], [key]
    if row.baseline_key == key or row.baseline_key not in settings.rows:
        others = ", ".join(name for name in settings.rows if name != key)
        raise ValueError(f"rows.{key}.baseline: '{row.baseline_key}' is not another row. Allowed: {others}")
    if not settings.same_data(settings.corpus_of(row), settings.corpus_of(settings.rows[row.baseline_key])):
        raise ValueError(
            f"rows.{key}.baseline: {row.baseline_key} has another task or test set, so they cannot be compared"
        )
    while (baseline := settings.baseline_of(chain[-1])) in settings.rows:
        if baseline in chain:
            circle = ", ".join(chain[chain.index(baseline) :])
            raise ValueError(f"rows.{baseline}.baseline: these rows are each other's baselines in a circle: {circle}")
        chain.append(baseline)
