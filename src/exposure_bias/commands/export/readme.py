"""The README of an export."""

from exposure_bias.base.version import VERSION
from exposure_bias.commands.export.item_scores import ScoreFile
from exposure_bias.reports.render.document import Document
from exposure_bias.stages.questions import QUESTIONS
from exposure_bias.study.settings import StudySettings

_CONTENTS = [
    ["tables/", "Each table with its caption, and as a bare tabular. They need the package booktabs."],
    ["figures/", "Each figure as a PDF, and as a float with its caption. They need the package graphicx."],
    ["appendix.tex, references.bib", "The models, the computation, the tuning, the seeds and the versions."],
    ["preview.tex", "A document that shows all of the above."],
    ["params.yaml", "The settings of the study. Any Python file here is one of its methods or measures."],
    ["scores/", "Every run's score for each test item."],
]


def readme(settings: StudySettings, reports: list[str], needed: dict[str, str], scores: list[ScoreFile]) -> str:
    """`needed` has the checksums of the files that the export leaves out."""
    document = Document("Supplementary material")
    document.table("contents", "", ["File", "Content"], _CONTENTS, words=2)
    document.heading("Repeating the study")
    document.text(f"Install exposure-bias {VERSION}, and run these commands in this folder.")
    document.code("exposure-bias init ../repeat\n    cp -R . ../repeat\n    cd ../repeat")
    if needed:
        document.text("The study reads these files, which are not included. Put them at these paths in the new folder.")
        document.table("needed", "", ["File", "SHA-256"], map(list, needed.items()), words=2)
    document.text("Then train, measure and report. The results appear in the folder results/.")
    document.code(" ".join(["exposure-bias run all", *(name for name in reports if not QUESTIONS[name].in_all)]))
    document.heading("Checking a verdict")
    document.text(
        "This needs no training. A file names each row by its key in params.yaml. The command compares all "
        "of them with one baseline, so its intervals are the study's only if the study does so too."
    )
    for file in [file for file in scores if len(file.rows) > 1][:1]:
        baseline = next((key for key in map(settings.baseline_of, file.rows) if key in file.rows), file.rows[0])
        direction = " --higher-is-better" if file.better == "higher" else ""
        document.code(f"exposure-bias compare {file.name} --baseline {baseline}{direction}")
    document.text("A score of a whole test set, such as BLEU, is given as jackknife values whose mean is that score.")
    document.table(
        "scores", "", ["File", "Better"], ([file.name, file.better or "neither"] for file in scores), words=2
    )
    return document.markdown() + "\n"
