"""From the scores of test items to verdicts."""
