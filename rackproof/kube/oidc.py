"""The `oidc` auth-provider of a kubeconfig. Like kubectl, it stores refreshed tokens in the kubeconfig."""

import base64
import fcntl
import json
import logging
import os
import re
import ssl
import tempfile
import time
from pathlib import Path
from urllib.parse import quote_plus, urlencode
from urllib.request import Request, urlopen

import yaml

from rackproof.errors import InfrastructureError
from rackproof.kube.resources import Object

EXPIRY_MARGIN_SECONDS = 10
REQUEST_TIMEOUT_SECONDS = 30

logger = logging.getLogger(__name__)


class _KubeconfigDumper(yaml.SafeDumper):
    """Also quotes strings such as `y`, `089` and `1e3`, which kubectl would parse as a boolean or a number."""


# PyYAML quotes a string that matches the implicit resolver of any other tag.
_KubeconfigDumper.add_implicit_resolver("!ambiguous", re.compile(r"[yYnN]$|[-+.]*[0-9]"), None)


def load_id_token(kubeconfig: Path, user_name: str) -> str:
    """Return an unexpired ID token of `user_name`.

    An issuer may accept each refresh token only once, so processes read, refresh and store it under a lock.
    """
    kubeconfig = kubeconfig.resolve()
    # Lock the directory, because the file is replaced.
    directory_descriptor = os.open(kubeconfig.parent, os.O_RDONLY)
    try:
        fcntl.flock(directory_descriptor, fcntl.LOCK_EX)
        content = yaml.safe_load(kubeconfig.read_text())
        user = next(entry["user"] for entry in content["users"] if entry["name"] == user_name)
        settings = user["auth-provider"].get("config") or {}
        if _is_expired(settings.get("id-token") or ""):
            settings |= _request_tokens(settings, user_name)
            _replace_file(kubeconfig, yaml.dump(content, Dumper=_KubeconfigDumper, sort_keys=False))
        return str(settings["id-token"])
    finally:
        os.close(directory_descriptor)


def _is_expired(id_token: str) -> bool:
    try:
        claims = json.loads(base64.urlsafe_b64decode(id_token.split(".")[1] + "=="))
    except IndexError, ValueError:
        return True
    return "exp" in claims and bool(claims["exp"] < time.time() + EXPIRY_MARGIN_SECONDS)


def _request_tokens(settings: Object, user_name: str) -> dict[str, str]:
    """Redeem the refresh token. The official client skips TLS verification here, and fails without a client secret."""
    try:
        authority = base64.b64decode(settings.get("idp-certificate-authority-data") or "").decode()
        ssl_context = ssl.create_default_context(
            cafile=settings.get("idp-certificate-authority"), cadata=authority or None
        )
        ssl_context.verify_flags &= ~ssl.VERIFY_X509_STRICT

        def fetch_json(request: Request) -> Object:
            with urlopen(request, timeout=REQUEST_TIMEOUT_SECONDS, context=ssl_context) as response:
                return dict(json.load(response))

        issuer = fetch_json(Request(f"{settings['idp-issuer-url'].rstrip('/')}/.well-known/openid-configuration"))
        form = {
            "grant_type": "refresh_token",
            "refresh_token": settings["refresh-token"],
            "client_id": settings["client-id"],
        }
        request = Request(issuer["token_endpoint"], urlencode(form).encode())
        if secret := settings.get("client-secret"):
            credentials = base64.b64encode(f"{quote_plus(settings['client-id'])}:{quote_plus(secret)}".encode())
            request.add_unredirected_header("Authorization", f"Basic {credentials.decode()}")
        tokens = fetch_json(request)
        return {"id-token": tokens["id_token"], "refresh-token": tokens.get("refresh_token") or form["refresh_token"]}
    except (KeyError, OSError, ValueError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InfrastructureError(
            f'The OIDC token of the user "{user_name}" has expired and cannot be refreshed: {reason}. Log in again.'
        ) from None


def _replace_file(path: Path, text: str) -> None:
    try:
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete_on_close=False) as temporary_file:
            temporary_file.write(text)
            temporary_file.close()
            # Only the owner can read the new file, so a run as root must not take it from the user.
            os.chown(temporary_file.name, path.stat().st_uid, -1)
            Path(temporary_file.name).replace(path)
    except OSError as error:
        logger.warning("The refreshed OIDC tokens cannot be stored in %s: %s.", path, error.strerror)
