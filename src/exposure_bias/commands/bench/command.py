"""Setting the benchmark up, and printing what it found."""

import logging
from pathlib import Path
from typing import Any

from exposure_bias.commands.bench import workload
from exposure_bias.commands.bench.measure import measure
from exposure_bias.commands.bench.trial import trial
from exposure_bias.modeling.training import devices
from exposure_bias.store.runner import start_logging

WARM_UP = 300  # training steps before anything is timed on real text


def run(
    source: str | None,
    device_name: str,
    precision: str,
    threads: int,
    rounds: int,
    steps: int | None,
    pretrained: str | None = None,
    pairs: str | None = None,
    toolkit: Path | None = None,
    words: int = 200,
) -> dict[str, Any]:
    start_logging()
    device = devices.set_up(device_name, threads)
    setting = {
        "format": 1,
        "corpus": source or "synthetic",
        "device": devices.describe(device),
        "threads": threads,
        "precision": str(devices.precision_for(precision, device)).removeprefix("torch."),
    }
    if pairs is not None:
        from exposure_bias.commands.bench.pairs import measure as on_pairs

        setting["corpus"] = pairs or "multi30k"
        return setting | on_pairs(Path(pairs) if pairs else None, toolkit, device, precision, rounds)
    if pretrained and toolkit:
        from exposure_bias.commands.bench.trl import against_trl

        return setting | against_trl(pretrained, toolkit, device, precision, rounds, words)
    if pretrained:
        from exposure_bias.commands.bench.pretrained import against_plain

        return setting | against_plain(pretrained, device, precision, rounds)
    corpus, vectors = workload.real(source) if source else workload.synthetic()
    setting["words"] = len(corpus.vocabulary.words)
    if steps:
        return setting | trial(corpus, vectors, device, precision, steps)
    logging.getLogger(__name__).info("timing, which takes a few minutes")
    return setting | measure(corpus, vectors, device, precision, rounds, warm_up=WARM_UP if source else 0)


def table(result: dict[str, Any]) -> str:
    heading = (
        "{device}, threads: {threads}, {precision}; corpus: {corpus}, {words:,} words, "
        "{tokens_per_sentence:.1f} tokens a sentence\n"
    )
    if "decoding" in result:
        from exposure_bias.commands.bench import pairs

        return "\n".join([heading.format(**result), *pairs.table(result)])
    if "against_trl" in result:
        from exposure_bias.commands.bench import trl

        return "\n".join([heading.format(**result), *trl.table(result)])
    if "pretrained" in result:
        rates = (f"{label:<16}{rate:>10,.0f} tokens/s" for label, rate in result["tokens_per_second"].items())
        summary = "\nOn {pretrained}, LM is {speed_over_plain:.2f} times as fast as a plain transformers loop."
        return "\n".join([heading.format(**result), *rates, summary.format(**result)])
    body = _runs(result["runs"]) if "runs" in result else _speeds(result)
    return "\n".join([heading.format(**result), *body, f"A latent run peaks at {result['peak_memory_mb']:,.0f} MB."])


def _speeds(result: dict[str, Any]) -> list[str]:
    lines = [f"{'':<20}{'tokens/s':>10}{'time / likelihood':>20}{'gold share':>13}"]
    for label, rate in result["tokens_per_second"].items():
        cost, share = (
            f"{result[key][label]:.2f}" if label in result[key] else ""
            for key in ("time_over_likelihood", "gold_share")
        )
        lines.append(f"{label:<20}{rate:>10,.0f}{cost:>20}{share:>13}".rstrip())
    summary = (
        "\nLM runs at {share_of_limit:.0%} of the limit and {speed_over_plain:.2f} times as fast as plain PyTorch."
    )
    peers = (f"It is {ratio:.2f} times as fast as {label}." for label, ratio in result["speed_over_peers"].items())
    return [*lines, summary.format(**result), *peers]


def _runs(runs: dict[str, dict[str, Any]]) -> list[str]:
    steps = "".join(f"{f'NLL at {step}':>14}" for step in runs["LM"]["valid_nll"])
    lines = [f"{'':<12}{steps}{'gold share':>13}{'tokens/s':>10}{'in evaluation':>15}"]
    for label, run in runs.items():
        nlls = "".join(f"{nll:>14.2f}" for nll in run["valid_nll"].values())
        rest = "{gold_share:>13.2f}{tokens_per_second:>10,.0f}{evaluated_tokens_per_second:>15,.0f}".format(**run)
        lines.append(f"{label:<12}{nlls}{rest}")
    return [*lines, ""]
