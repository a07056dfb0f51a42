"""Clients for S3 and stores like it, and their failures as errors that users can act on."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from configparser import Error as ConfigParserError
from configparser import RawConfigParser
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ab_assets.config.environment import expanded
from ab_assets.config.regions import StorageConfig
from ab_assets.errors import InputError

if TYPE_CHECKING:
    from obstore.store import S3Store

RETRIES = 4
_KEYS = ("aws_access_key_id", "aws_secret_access_key", "aws_session_token")
_ROLES = (
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
)
_OF_ACCESS = "Check this host's AWS_* variables, and the bucket's policy."
_OF_THE_SERVER = "Check that it is up, and the endpoint and the region that this host was given."
_CAUSES = {
    "timed out|timeout error|TimedOut": f"the server did not answer in time. {_OF_THE_SERVER}",
    "certificate": "the server's certificate is not trusted. Add its authority to this host's, or set SSL_CERT_FILE.",
    "error sending request|HTTP error": f"the server cannot be reached, or broke off. {_OF_THE_SERVER}",
}


class DeniedError(InputError):
    """The storage does not let this host do that."""


def open_bucket(url: str, storage: StorageConfig | None = None) -> S3Store:
    """A client for the objects under `s3://bucket/prefix`."""
    from obstore.store import S3Store

    storage = storage or StorageConfig.model_validate({})
    settings: Any = settings_for(url, storage)
    bucket, _, prefix = url.removeprefix("s3://").partition("/")
    with explained("open", url):
        return S3Store(
            bucket,
            prefix=prefix.strip("/") or None,
            config=settings,
            disable_bulk_delete=True,  # a refusal within a bulk request would not say that it is one
            client_options={
                "allow_http": True,  # only an endpoint that is written with http:// uses it
                "read_timeout": storage.timeout,
                "timeout": timedelta(days=1),  # a large object may take long, as long as it keeps coming
            },
            retry_config={"max_retries": RETRIES, "retry_timeout": 2 * storage.timeout},
        )


def settings_for(url: str, storage: StorageConfig) -> dict[str, str]:
    """The endpoint, region and keys: from `storage`, or else the AWS_* variables, or else the files in ~/.aws.

    Without keys, a client takes the role that its pod or machine has.
    """
    try:
        given = {name: expanded(value) for name, value in storage if isinstance(value, str)}
    except InputError as error:
        raise InputError(f"Cannot open {url}: {error}") from None
    variables = {name.lower(): value for name, value in os.environ.items() if name.startswith("AWS_") and value}
    profile = _profile(given.get("profile") or variables.get("aws_profile"))
    has_role = any(map(os.getenv, _ROLES))
    # Keys only work with those that they came with.
    holders = [{f"aws_{name}": value for name, value in given.items()}]
    holders += [profile] if storage.profile else [variables] if has_role else [variables, profile]
    keys = next(({name: each[name] for name in _KEYS if name in each} for each in holders if _KEYS[0] in each), {})
    # Without credentials the client asks the machine's metadata service, whatever this variable says.
    is_stranded = not has_role and variables.get("aws_ec2_metadata_disabled", "").lower() == "true"
    if _KEYS[1] not in keys and (keys or is_stranded or storage.profile or "aws_profile" in variables):
        raise InputError(f"There are no credentials for {url}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
    regions = (given.get("region"), *map(variables.get, ("aws_region", "aws_default_region")), profile.get("region"))
    settings = keys | {"aws_region": next(filter(None, regions), "us-east-1")}
    endpoints = map(variables.get, ("aws_endpoint_url_s3", "aws_endpoint_url", "aws_endpoint"))
    if endpoint := next(filter(None, (given.get("endpoint_url"), *endpoints, profile.get("endpoint_url"))), None):
        if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", endpoint, re.ASCII):
            raise InputError(f"Cannot open {url}: its endpoint is not a URL such as https://storage.example:9000.")
        settings |= dict.fromkeys(("aws_endpoint", "aws_endpoint_url_s3"), endpoint.rstrip("/"))
    return settings


def _profile(name: str | None) -> dict[str, str]:
    """One profile's settings in the two files that the AWS command line keeps."""
    files = RawConfigParser(strict=False)
    paths = [
        os.getenv("AWS_CONFIG_FILE", "~/.aws/config"),
        os.getenv("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"),
    ]
    try:
        files.read([Path(path).expanduser() for path in paths])
    except (ConfigParserError, UnicodeError):  # its message would quote a line
        raise InputError(f"{' or '.join(paths)} cannot be parsed. Mend it.") from None
    sections = (f"profile {name or 'default'}", name or "default")
    return {key: value for section in sections if section in files for key, value in files[section].items()}


@contextmanager
def explained(action: str, url: str) -> Iterator[None]:
    """Turns the client's errors into `InputError`. A missing object stays a `FileNotFoundError`."""
    from obstore.exceptions import BaseError

    try:
        yield
    except (BaseError, FileNotFoundError) as error:
        if isinstance(error, FileNotFoundError) and "NoSuchBucket" not in str(error):
            raise
        raise refusal(action, url, str(error)) from None


def refusal(action: str, url: str, said: str) -> InputError:
    """Rewords what a client said, which may quote the endpoint or a key."""
    opening, code = f"Cannot {action} {url}:", re.search(r"<Code>(\w+)</Code>", said)
    if code and code[1] == "NoSuchBucket":
        return InputError(f"{opening} there is no such bucket. Create it, or mend its name.")
    if code and code[1] == "PreconditionFailed":
        return InputError(f"{opening} it was replaced while it was being read. Try again.")
    if code and re.search("Access|Signature|Token|Authoriz", code[1]):
        return (DeniedError if code[1] == "AccessDenied" else InputError)(f"{opening} {code[1]}. {_OF_ACCESS}")
    if status := re.search(r"status code: (\d{3})", said):
        return InputError(f"{opening} the server answered {code[1] if code else status[1]}. {_OF_THE_SERVER}")
    causes = (cause for signs, cause in _CAUSES.items() if re.search(signs, said))
    return InputError(f"{opening} {next(causes, f'the request failed. {_OF_THE_SERVER}')}")
