"""Clients for S3 and stores like it, and their failures as errors that users can act on."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING

from ab_assets.errors import InputError

if TYPE_CHECKING:
    from obstore.store import S3Store

_RETRIES = 4
_CREDENTIALS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)


class DeniedError(InputError):
    """The storage does not let this host do that."""


def open_bucket(url: str) -> S3Store:
    """A client for the objects under `s3://bucket/prefix`, set up by the usual AWS_* variables."""
    from obstore.store import S3Store

    # Without credentials the client asks the machine's metadata service, whatever this variable says.
    if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "true" and not any(map(os.getenv, _CREDENTIALS)):
        raise InputError(f"There are no credentials for {url}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
    bucket, _, prefix = url.removeprefix("s3://").partition("/")
    with explained("open", url):
        return S3Store(
            bucket,
            prefix=prefix.strip("/") or None,
            disable_bulk_delete=True,  # a refusal within a bulk request would not say that it is one
            client_options={"allow_http": True},  # only an endpoint that is written with http:// uses it
            retry_config={"max_retries": _RETRIES, "retry_timeout": timedelta(minutes=1)},
        )


@contextmanager
def explained(action: str, url: str) -> Iterator[None]:
    """Turn the client's errors into `InputError`. A missing object stays a `FileNotFoundError`."""
    from obstore.exceptions import BaseError

    try:
        yield
    except (BaseError, FileNotFoundError) as error:
        code = re.search(r"<Code>(\w+)</Code>", str(error))
        if code and code[1] == "NoSuchBucket":
            raise InputError(f"Cannot {action} {url}: there is no such bucket. Create it, or mend its name.") from None
        if isinstance(error, FileNotFoundError):
            raise
        cause = code[1] if code else str(error).splitlines()[0]
        kind = DeniedError if cause == "AccessDenied" else InputError
        mend = "Check this host's AWS_* variables, and the bucket's policy."
        raise kind(f"Cannot {action} {url}: {cause}. {mend}") from None
