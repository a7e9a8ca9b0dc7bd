"""Table 2: beam-search optimization against likelihood."""

from exposure_bias.files import read_json
from exposure_bias.reports.parts.document import Document, listed, over_seeds, spread, write_csv
from exposure_bias.reports.parts.listing import Listing
from exposure_bias.reports.parts.runs import Runs
from exposure_bias.reports.parts.statistics import t_interval
from exposure_bias.settings import Section
from exposure_bias.store import records
from exposure_bias.store.work import Work

TASKS = {"ordering": "word ordering", "translation": "translation"}
PUBLISHED = {  # Wiseman and Rush (2016), at test beams 1, 5 and 10
    "ordering": (
        "word ordering on the Penn Treebank",
        [["seq2seq", "25.2", "29.8", "31.0"], ["BSO", "28.0", "33.2", "34.3"], ["ConBSO", "28.6", "34.3", "34.5"]],
    ),
    "translation": (
        "IWSLT 2014 German to English",
        [["seq2seq", "22.53", "24.03", "23.87"], ["BSO", "23.83", "26.36", "25.48"]],
    ),
}


class Settings(Section):
    listing: Listing
    data: str
    hidden: int
    layers: int
    pretrain_epochs: int
    epochs: int


def run(work: Work, settings: Settings) -> None:
    runs = Runs(settings.listing, work.inputs)
    pairs, results = read_json(work.inputs["pairs"] / "pairs.json"), runs.series("decode", "beams")
    results["folder"] = [str(work.inputs[f"train/{row}/{seed}"]) for row, seed in results[["row", "seed"]].values]
    write_csv(
        work.folder / "table2.csv",
        results.assign(system=results["label"])[["system", "beam", "seed", "bleu", "folder"]],
    )
    devices = dict.fromkeys(records.read(folder).facts["device"] for _, folder in runs.each("train"))

    sizes = " / ".join(f"{size:,}" for size in pairs["sizes"].values())
    dropped = f" {pairs['dropped']:,} empty or long training pairs were dropped." if pairs["dropped"] else ""

    unknown = " Words outside the vocabulary are <unk> on both sides, and match." * (pairs["task"] == "ordering")

    document = Document(f"Table 2: BLEU for {TASKS[pairs['task']]}")
    document.items(
        [
            f"Data: {settings.data}. {sizes} train / validation / test pairs.{dropped}",
            f"Model: {settings.layers} x {settings.hidden} units. Every system has {settings.pretrain_epochs} "
            f"epochs of likelihood and then {settings.epochs} of its own, and validation BLEU picks its checkpoint. "
            f"Trained on {'; '.join(devices)}.",
            f"BLEU: sacrebleu, {results['signature'].iloc[0]}.{unknown} {over_seeds(runs.seeds)}",
        ]
    )
    document.warning(runs.kept_notice())
    scores = {
        row.label: lines.pivot(index="seed", columns="beam", values="bleu") for row, lines in runs.by_row(results)
    }
    baseline = scores["seq2seq"]
    header = ["System", *(f"Beam {beam}" for beam in baseline)]
    caption = f"Test BLEU for {TASKS[pairs['task']]}. {over_seeds(runs.seeds)}"
    document.table(
        "table2", caption, header, ([name, *(spread(table[beam]) for beam in table)] for name, table in scores.items())
    )
    document.text("The gain over seq2seq, paired by seed, with its 95% t interval:")
    gains = {name: table - baseline for name, table in scores.items() if table is not baseline}
    document.table(
        "table2_gains",
        "The gain in BLEU over seq2seq, with its paired 95% t interval.",
        header,
        ([name, *(t_interval(table[beam]).show() for beam in table)] for name, table in gains.items()),
    )

    widest_gains = (f"{name} {t_interval(table[baseline.columns[-1]]).show()}" for name, table in gains.items())
    document.findings.append(
        f"In {TASKS[pairs['task']]} with a beam of {baseline.columns[-1]}, the gains in BLEU over seq2seq "
        f"are: {listed(widest_gains)}."
    )

    data, published = PUBLISHED[pairs["task"]]
    document.heading("Published figures, from other data")
    document.text(f"Wiseman and Rush (2016), {data}. These are not results of this run.")
    document.table(
        "table2_published",
        f"BLEU published by Wiseman and Rush (2016): {data}.",
        ["System", "Beam 1", "Beam 5", "Beam 10"],
        published,
    )

    widest = results[(results["beam"] == results["beam"].max()) & (results["seed"] == runs.seeds[0])]
    document.heading(f"The first test sentences, at beam {results['beam'].max()} and seed {runs.seeds[0]}")
    first = read_json(next(runs.each("decode"))[1] / "result.json")
    texts = {"Source": first["sources"], "Reference": first["references"]}
    texts |= dict(zip(widest["label"], widest["examples"], strict=True))
    lines = ([name, examples[index]] for index in range(len(first["sources"])) for name, examples in texts.items())
    document.table("table2_samples", "The first test sentences.", ["", "Text"], lines, words=2)
    document.save(work.folder, "table2")
