"""Files that sit beside the package in a checkout, and inside it in a wheel."""

from pathlib import Path


def shipped(name: str) -> Path:
    package = Path(__file__).parent
    return package / name if (package / name).exists() else package.parent / name
