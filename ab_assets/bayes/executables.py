"""Compiles the JAX programs once, keeps them in the user's cache folder, and runs them."""

import contextlib
import hashlib
import os
import pickle
import platform
import re
import subprocess
import sys
import threading
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from ab_assets.atomic import write_bytes
from ab_assets.bayes.terms import Floats
from ab_assets.errors import AbError

# A process of its own takes these settings, so that they never touch a caller's use of JAX.
_COMPILER_SETTINGS = {
    "JAX_ENABLE_X64": "1",
    "JAX_TRACEBACK_IN_LOCATIONS_LIMIT": "0",
    # Each loop becomes one native function, where XLA would otherwise dispatch its operations one by one.
    "XLA_FLAGS": f"--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold={2**40}",
}

_loading = threading.Lock()
_loaded: dict[str, Any] = {}


class SamplerError(AbError):
    """The sampler cannot run on this host. The message is a clause that says why."""


def execute(name: str, *arguments: object) -> Floats:
    """Run a program that `load` has made ready. Its name is its module's in `programs`, and any size after a dash."""
    import jax

    with jax.enable_x64(True):
        return np.asarray(_loaded[name](*jax.tree.map(np.asarray, arguments)))


def load(*names: str) -> None:
    """Make these programs ready, compiling those that the cache lacks. Any thread may call this."""
    with _loading:
        if wanted := [name for name in names if name not in _loaded]:
            try:
                _load(wanted)
            except Exception as error:  # JAX refuses a processor, a version or a setting in many ways
                raise SamplerError(f"the sampler cannot start ({type(error).__name__}: {error})") from error


def _load(names: list[str]) -> None:
    import jax  # noqa: F401  # before a pickle imports jaxlib, which is noisy unless JAX has set it up

    folder = user_cache_path("ab-assets") / "samplers" / _fingerprint()
    for name in names:
        # Whatever is wrong with a cached file, compiling mends it.
        with contextlib.suppress(Exception):
            _loaded[name] = _link(pickle.loads((folder / name).read_bytes()))
    for name, program in _compile([name for name in names if name not in _loaded]).items():
        _loaded[name] = _link(program)
        with contextlib.suppress(OSError):  # without a cache, the next process compiles again
            write_bytes(folder / name, pickle.dumps(program))


def _link(program: Any) -> Any:
    import jax
    from jax.experimental.serialize_executable import deserialize_and_load

    code, inputs, outputs = program
    with jax.enable_x64(True):
        return deserialize_and_load(code, inputs, outputs, "cpu", jax.devices("cpu")[:1])


def child_environment() -> dict[str, str]:
    """For a process that finds the same packages, and none of the caller's settings for JAX."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("JAX_")}
    return environment | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "JAX_PLATFORMS": "cpu"}


def _compile(names: list[str]) -> dict[str, Any]:
    if not names:
        return {}
    environment = child_environment() | _COMPILER_SETTINGS
    command = [sys.executable, "-P", "-m", "ab_assets.bayes.programs", *names]
    done = subprocess.run(command, env=environment, capture_output=True)
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ChildProcessError(f"compiling ended with status {done.returncode}. {last_line}".strip())
    programs: dict[str, Any] = pickle.loads(done.stdout)
    return programs


def _fingerprint() -> str:
    """Machine code is good for one source, one set of libraries and one kind of processor."""
    package = Path(__file__).parent
    sources = [*sorted(package.glob("programs/*.py")), package / "shapes.py", package / "terms.py"]
    libraries = [version(name) for name in ("jax", "jaxlib", "blackjax", "optax")]
    build = [sys.version, _processor(), libraries, _COMPILER_SETTINGS]
    return hashlib.sha256(repr(build).encode() + b"".join(path.read_bytes() for path in sources)).hexdigest()[:24]


def _processor() -> str:
    """Hosts may share a home folder. Only Linux lists the instructions, so elsewhere the host's name stands in."""
    if sys.platform == "linux":
        listed = re.findall(r"^(?:flags|Features)\s*:.*", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    else:
        listed = [platform.node()]
    return f"{platform.machine()} {listed[:1]}"
