"""The reports that gather the answers: Table 1, the verdicts, and the page that shows them all."""
