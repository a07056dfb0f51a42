"""Whether two arms have had enough events for the data, and not the prior, to say which is better."""

from ab_assets.stats.batches import PairedCounts

_ENOUGH_EVENTS = 5
_DECISIVE_TAIL = 0.005


def prior_decides(counts: PairedCounts) -> bool:
    """True if, at equal rates, an arm would expect under five successes or failures, and the counts are no surprise."""
    if not counts.batches:
        return True
    trials = counts.trials / counts.design_effects
    successes = counts.successes / counts.design_effects
    events = min(successes, trials - successes, key=lambda outcome: outcome.sum())
    expected = (events.sum(axis=0) * trials / trials.sum(axis=0)).sum(axis=1)
    if expected.min() >= _ENOUGH_EVENTS:
        return False
    if not expected.any():
        return True

    from scipy.special import betainc  # slow to import, and seldom needed

    # At equal rates each event falls to an arm by its share of the trials. This is the binomial's upper tail.
    observed = events.sum(axis=1)
    ahead = int((observed - expected).argmax())
    return not betainc(observed[ahead], observed[1 - ahead] + 1, expected[ahead] / expected.sum()) < _DECISIVE_TAIL
