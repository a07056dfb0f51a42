"""`python -m ab_assets.bayes.programs NAME…` compiles those programs, and writes them to stdout as one pickle."""

import pickle
import sys
from importlib import import_module
from typing import Any

import jax
import numpy as np
from jax.experimental.serialize_executable import serialize

from ab_assets.bayes.shapes import KNOTS, PAIRED_SIZES, SURVEY_POINTS, PairedTable
from ab_assets.bayes.terms import MAX_TERMS

_TERMS = np.zeros((3, 1 + MAX_TERMS, 2))
_KNOTS_AND_SETTINGS = (np.zeros((len(KNOTS), 4)), 0, 0.0, 0, 0)
_EXAMPLE_ARGUMENTS: dict[str, tuple[Any, ...]] = {
    "ridge": (_TERMS, np.zeros(SURVEY_POINTS), 0.0),
    "nuts": (_TERMS, *_KNOTS_AND_SETTINGS),
    "svi": (_TERMS, np.zeros((2, 2)), np.zeros((2, 2)), 0, 0.0, 0),
    **{
        f"paired-{size}": (PairedTable(*np.zeros((3, 2, size)), *np.zeros((7, size))), *_KNOTS_AND_SETTINGS)
        for size in PAIRED_SIZES
    },
}


def compile_program(name: str) -> Any:
    program = import_module(f"ab_assets.bayes.programs.{name.partition('-')[0]}").run
    return serialize(jax.jit(program).lower(*jax.tree.map(np.asarray, _EXAMPLE_ARGUMENTS[name])).compile())


pickle.dump({name: compile_program(name) for name in sys.argv[1:]}, sys.stdout.buffer)
