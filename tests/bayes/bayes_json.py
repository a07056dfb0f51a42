"""Comparisons as users get them."""

from ab_assets import bayes


def compare(control, treatment, **options):
    return bayes.compare(control, treatment, **options).to_dict()
