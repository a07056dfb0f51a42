"""`${NAME}` in `ab.yaml`. It is read only where its value is used, so no other host needs the secret."""

import os
import re

from ab_assets.errors import InputError


def expanded(text: str) -> str:
    """The text with each `${NAME}` replaced by that environment variable."""

    def value(found: re.Match[str]) -> str:
        if not os.environ.get(found[1]):
            raise InputError(f"the environment variable {found[1]} is not set on this host. Set it.")
        return os.environ[found[1]]

    return re.sub(r"\$\{(\w+)\}", value, text)
