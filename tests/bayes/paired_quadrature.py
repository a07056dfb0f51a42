"""The paired model's exact posterior on a grid of (effect, effect_sd), by SciPy alone: the oracle for its sampler."""

import numpy as np
from scipy import special, stats


class PairedQuadrature:
    """`reach` bounds the batches' effects, and `sd_reach` their sd. The grid's edges must hold no mass."""

    def __init__(self, successes, trials, reach, sd_reach=0.6):
        self.thetas = np.linspace(-reach, reach, 601)
        self.sd_edges = np.linspace(0, sd_reach, 121)
        self.sds = (self.sd_edges[1:] + self.sd_edges[:-1]) / 2
        self.trials = np.asarray(trials)
        self.batches = [self._batch(*each) for each in zip(np.transpose(successes), self.trials.T, strict=True)]
        likelihoods = np.array([joint.sum(axis=1) for _, joint in self.batches])
        self._likelihoods = likelihoods

        gaps = self.thetas[:, None] - self.thetas
        log_mass = []
        for sd in self.sds:
            kernel = np.exp(-((gaps / sd) ** 2) / 2)
            kernel /= kernel[len(kernel) // 2].sum()
            log_mass.append(np.log(likelihoods @ kernel + 1e-300).sum(axis=0) + stats.halfnorm.logpdf(sd, scale=0.1))
        log_mass = np.array(log_mass) + stats.norm.logpdf(self.thetas)
        self.mass = special.softmax(log_mass)  # by sd and effect
        assert self.mass[:, [0, -1]].sum() + self.mass[-1].sum() < 1e-4

    def _batch(self, y, n):
        """Each arm's logit, and the likelihood times the level's prior, by the batch's effect and level."""
        share, hits, misses = n[1] / n.sum(), y.sum() + 0.5, (n - y).sum() + 0.5
        width = np.sqrt(1 / hits + 1 / misses)
        stretched = np.linspace(-1, 1, 161) * np.arcsinh(45 if min(hits, misses) < 5 else 25)
        levels = np.log(hits / misses) + width * np.sinh(stretched)
        logits = np.array([levels + contrast * self.thetas[:, None] for contrast in (-share, 1 - share)])
        log_joint = np.tensordot(y, special.log_expit(logits), 1) + np.tensordot(n - y, special.log_expit(-logits), 1)
        return logits, special.softmax(log_joint + stats.norm.logpdf(levels, scale=10) + np.log(np.cosh(stretched)))

    def effect_quantiles(self, shares):
        return np.interp(shares, np.cumsum(self.mass.sum(axis=0)), self.thetas + np.diff(self.thetas)[0] / 2)

    def sd_quantiles(self, shares):
        return np.interp(shares, np.append(0, np.cumsum(self.mass.sum(axis=1))), self.sd_edges)

    def lifts(self, draws=8000):
        """Independent draws of the lift in the overall rate, each taken from the grids one conditional at a time."""
        random = np.random.default_rng(0)

        def pick(weights):
            running = weights.cumsum(axis=1)
            return (running < random.random((draws, 1)) * running[:, -1:]).sum(axis=1)

        sd, effect = np.unravel_index(random.choice(self.mass.size, draws, p=self.mass.ravel()), self.mass.shape)
        prior = np.exp(-(((self.thetas - self.thetas[effect, None]) / self.sds[sd, None]) ** 2) / 2)
        totals = np.zeros((2, draws))
        for (logits, joint), likelihood, n in zip(self.batches, self._likelihoods, self.trials.T, strict=True):
            theta = pick(prior * likelihood)
            totals += n.prod() / n.sum() * special.expit(logits[:, theta, pick(joint[theta])])
        return totals[1] / totals[0] - 1
