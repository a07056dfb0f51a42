"""Ed25519 signatures on a region's manifest, which lists the checksum of all else that the region exports."""

from __future__ import annotations

import os
from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import orjson

from ab_assets.atomic import replacing, sync
from ab_assets.errors import InputError

if TYPE_CHECKING:  # most workspaces have no key, and need not import it
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

_FIELD = b',"signatures":'


class SignatureError(InputError):
    """A manifest that its region did not sign. The message is a clause that says how."""


@dataclass(frozen=True)
class KeyRing:
    """A region's private keys, in its store. It holds two while a key is being changed, and signs with both."""

    store: Path

    def _paths(self) -> list[Path]:
        """Oldest first."""
        return sorted((self.store / "keys").glob("[0-9][0-9][0-9][0-9].pem"))

    def public_keys(self) -> list[str]:
        """Oldest first, as `ab.yaml` takes them."""
        return [_public_text(_load(path)) for path in self._paths()]

    def add(self) -> None:
        """Make a new key, which only this user can read."""
        from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
        from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

        pem = Ed25519PrivateKey.generate().private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        number = max((int(path.stem) for path in self._paths()), default=0) + 1
        with replacing(self.store / "keys" / f"{number:04}.pem") as scratch:
            with os.fdopen(os.open(scratch, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write(pem)
            sync(scratch)

    def older_than(self, public_key: str | None) -> list[Path]:
        """The files of the keys that this one replaces."""
        held = self.public_keys()
        return self._paths()[: held.index(public_key)] if public_key in held else []

    def signed(self, manifest: bytes) -> bytes:
        """The JSON object with a last field that holds each key's signature of the object without it."""
        signatures = [b64encode(_load(path).sign(manifest)).decode() for path in self._paths()]
        return manifest[:-1] + _FIELD + orjson.dumps(signatures) + b"}" if signatures else manifest


def verified(content: bytes, public_key: str) -> bytes:
    """The manifest as it was signed. Raises `SignatureError` unless one of its signatures is by that key."""
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    key = Ed25519PublicKey.from_public_bytes(b64decode(public_key)[-32:])
    head, found, tail = content.rpartition(_FIELD)
    if b'"signatures"' not in content:
        raise SignatureError("is not signed")
    with suppress(ValueError, TypeError):
        for signature in orjson.loads(tail.rstrip()[:-1]) if found else ():
            with suppress(InvalidSignature):
                key.verify(b64decode(signature), head + b"}")
                return head + b"}"
    raise SignatureError("has a signature that does not match: it was altered, or signed with another key")


def _load(path: Path) -> Ed25519PrivateKey:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import load_pem_private_key

    with suppress(ValueError, TypeError):
        if isinstance(key := load_pem_private_key(path.read_bytes(), None), Ed25519PrivateKey):
            return key
    raise InputError(f"{path} is not an Ed25519 private key. Restore it, or delete it and run `ab-assets keygen`.")


def _public_text(key: Ed25519PrivateKey) -> str:
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    return b64encode(key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).decode()
