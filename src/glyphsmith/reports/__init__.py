"""Evaluation, a run's summary, and the HTML report."""
