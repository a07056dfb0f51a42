"""The JAX programs. They are imported only to be compiled; `ab_assets.bayes.executables` runs them."""
