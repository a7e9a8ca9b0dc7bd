"""`model.pt`, `resume.pt` and `adagrad.pt`, migrated in memory as they are read."""

from typing import Any


def current(content: dict[str, Any]) -> dict[str, Any]:
    content = _to_format_3(content)
    if "history" in content:
        content.setdefault("own", {})
    if "longest_output" in (text := content.get("text", {})):  # its `max_tokens` was that of the longest output
        del text["longest_output"]
        text["max_tokens"] = max(text["max_tokens"], 50)
    return content


def _to_format_3(content: dict[str, Any]) -> dict[str, Any]:
    if content["format"] < 2:
        for key in content.keys() & {"optimizer", "state"}:
            content[key] = _state_by_parameter(content[key])
        content.setdefault("average", [])
    if content["format"] < 3 and content.get("kind") == "sentence":
        # These two only say how the embeddings started. Their defaults were others, and `reward` is gone.
        content["shape"].pop("embeddings", None)
        content["shape"].setdefault("embedding_scale", 1.0)
        content["raw"] = False
    if content["format"] < 3 and content.get("kind") == "system":
        return _of_system(content)
    if content["format"] < 3 and "source_embedding.weight" in content.get("model", ()):  # a system's checkpoint
        return content | {name: _in_decoder(content[name]) for name in ("model", "best")}
    return content


def _of_system(old: dict[str, Any]) -> dict[str, Any]:
    """Its outputs stay tokenised, and are ranked without a length penalty."""
    shape = {name: old["shape"][name] for name in ("hidden", "layers")} | {"kind": "lstm"}
    text = {"max_tokens": 50, **old["text"], "input": old["text"], "slack": 10, "length_penalty": 0}
    return {
        "shape": shape | {"symbols": old["shape"]["target_symbols"], "embedding": 0, "latent": False},
        "text": text | ({"task": "ordering"} if old["task"] == "ordering" else {"task": "pairs", "tokenize": False}),
        **{"words": old["target_words"], "input_words": old["source_words"], "seed": 0, "raw": old["raw"]},
        "weights": _in_decoder(old["weights"]),
    }


def _in_decoder(weights: dict[str, Any]) -> dict[str, Any]:
    return {f"decoder.{name}": value for name, value in weights.items()}


def _state_by_parameter(groups: list[list[list[Any]]]) -> dict[int, dict[str, Any]]:
    """Format 1 held a list for each of an optimiser's groups, and in it each parameter's step count and sums."""
    names = {2: ("step", "sum"), 3: ("step", "exp_avg", "exp_avg_sq")}  # Adagrad's and Adam's
    listed = [tensors for group in groups for tensors in group]
    return {index: dict(zip(names[len(tensors)], tensors, strict=True)) for index, tensors in enumerate(listed)}
