"""`model.pt`, `resume.pt` and `adagrad.pt`, migrated in memory as they are read."""

from typing import Any


def current(content: dict[str, Any]) -> dict[str, Any]:
    if content["format"] < 2:
        for key in content.keys() & {"optimizer", "state"}:
            content[key] = _state_by_parameter(content[key])
        content.setdefault("average", [])
    if content["format"] < 3 and content.get("kind") == "sentence":
        # These two only say how the embeddings started. Their defaults were others, and `reward` is gone.
        content["shape"].pop("embeddings", None)
        content["shape"].setdefault("embedding_scale", 1.0)
    return content


def _state_by_parameter(groups: list[list[list[Any]]]) -> dict[int, dict[str, Any]]:
    """Format 1 held a list for each of an optimiser's groups, and in it each parameter's step count and sums."""
    names = {2: ("step", "sum"), 3: ("step", "exp_avg", "exp_avg_sq")}  # Adagrad's and Adam's
    listed = [tensors for group in groups for tensors in group]
    return {index: dict(zip(names[len(tensors)], tensors, strict=True)) for index, tensors in enumerate(listed)}
