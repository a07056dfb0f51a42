"""The peers of `posteriors.py`, run in .venv-peers: `posteriors_peers.py nutpie|numpyro BATCHES.csv DRAWS.npy`.

Each compiles the model once, swaps the data for each arm, and saves (conc1, conc0) by chain, draw and arm.
"""

import csv
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

CHAINS, DRAWS, MAX_BATCHES = 4, 1000, 30


def by_nutpie(arms):
    import nutpie
    import pymc as pm

    with pm.Model() as model:
        successes, trials = pm.Data("successes", arms[0][0]), pm.Data("trials", arms[0][1])
        conc1, conc0 = pm.HalfCauchy("conc1", 2), pm.HalfCauchy("conc0", 2)
        pm.BetaBinomial("y", n=trials, alpha=conc1, beta=conc0, observed=successes)
    compiled = nutpie.compile_pymc_model(model)
    for seed, (y, n) in enumerate(arms):
        swapped = compiled.with_data(successes=y, trials=n)
        trace = nutpie.sample(
            swapped, draws=DRAWS, chains=CHAINS, cores=os.cpu_count(), seed=seed, progress_bar=False, save_warmup=False
        )
        yield [trace.posterior["conc1"].values, trace.posterior["conc0"].values]


def by_numpyro(arms):
    # The same compiler option that ours has.
    os.environ["XLA_FLAGS"] = f"--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold={2**40}"
    import jax
    import numpyro
    from numpyro import distributions
    from numpyro.infer import MCMC, NUTS

    numpyro.enable_x64()
    jax.config.update("jax_compilation_cache_dir", str(Path(__file__).parent / "data" / "numpyro-cache"))

    def model(y, n):
        conc1, conc0 = (numpyro.sample(name, distributions.HalfCauchy(2.0)) for name in ("conc1", "conc0"))
        with numpyro.handlers.mask(mask=n > 0):
            numpyro.sample("y", distributions.BetaBinomial(conc1, conc0, n), obs=y)

    def chain(seed, y, n):
        sampler = MCMC(NUTS(model), num_warmup=400, num_samples=DRAWS, progress_bar=False)
        sampler.run(jax.random.key(seed), y, n)
        return jax.numpy.stack([sampler.get_samples()[name] for name in ("conc1", "conc0")])

    padded = [[np.pad(column, (0, MAX_BATCHES - len(column))) for column in arm] for arm in arms]
    compiled = jax.jit(chain).lower(0, *padded[0]).compile()

    def fit(number):
        return np.stack([compiled(number * CHAINS + each, *padded[number]) for each in range(CHAINS)], axis=1)

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        yield from threads.map(fit, range(len(arms)))


def main(peer, batches, draws):
    rows = {}
    with Path(batches).open() as file:
        for row in csv.DictReader(file):
            rows.setdefault(row["arm"], []).append((int(row["successes"]), int(row["trials"])))
    arms = [np.array(each).T.copy() for each in rows.values()]
    np.save(draws, np.stack(list({"nutpie": by_nutpie, "numpyro": by_numpyro}[peer](arms)), axis=-1))


if __name__ == "__main__":
    main(*sys.argv[1:])
