"""The table that says what each row is."""

from exposure_bias.data.locations import short_name
from exposure_bias.reports.parts.differences import describe
from exposure_bias.reports.parts.document import Document
from exposure_bias.reports.parts.listing import ShownRow


def add_rows(document: Document, name: str, rows: list[ShownRow]) -> None:
    labels = {row.key: row.label for row in rows}
    lines = (
        [
            row.label,
            short_name(row.method) + (", latent" if row.latent else ""),
            describe({name: value for name, value in row.settings.items() if value is not None}),
            describe(row.differs),
            labels.get(row.baseline or "", ""),
        ]
        for row in rows
    )
    caption = "Each row's method with its settings, and where it differs from the settings that all rows share."
    document.table(name, caption, ["Row", "Method", "Settings", "Differs in", "Baseline"], lines, words=5)
