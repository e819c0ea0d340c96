"""Load a kubeconfig context with kubectl's semantics, where the official client would use another identity or proxy."""

import shutil
import threading
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from kubernetes.client.configuration import Configuration
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

from rackproof.errors import InfrastructureError, Mistake
from rackproof.kube.oidc import load_id_token
from rackproof.kube.proxies import is_loopback, select_proxy
from rackproof.kube.resources import Object

type Headers = list[tuple[str, str]]

AUTH_PROVIDERS = ("gcp", "oidc")
HEADER_NAME_PUNCTUATION = "!#$&'*+^`|"


def load_context(kubeconfig: Path, context: str | None) -> tuple[Configuration, Headers]:
    """Return the client's configuration, and the impersonation headers that every request must have."""
    merged_config = KubeConfigMerger(str(kubeconfig)).config  # type: ignore[no-untyped-call]
    if merged_config is None:
        raise InfrastructureError(f"The kubeconfig {kubeconfig} does not exist.")
    loader = _Loader(merged_config, context, config_base_path=None)  # type: ignore[no-untyped-call]
    headers = _build_impersonation_headers(loader.user_fields)
    if not isinstance(loader.cluster_fields.get("insecure-skip-tls-verify"), bool | None):
        raise Mistake("The kubeconfig's insecure-skip-tls-verify must be true or false, without quotes.")
    server = urlsplit(str(loader.cluster_fields.get("server")))
    if server.scheme not in ("http", "https") or not server.hostname:
        raise Mistake("The kubeconfig's server must be a URL that starts with https:// or http://.")
    # kubectl sends credentials only over TLS. Loopback traffic cannot be intercepted either.
    loader.sends_credentials = server.scheme == "https" or is_loopback(server.hostname)
    configuration = Configuration()
    configuration.no_proxy = ""  # `select_proxy` applies NO_PROXY.
    loader.load_and_set(configuration)  # type: ignore[no-untyped-call]
    return configuration, headers


class _Loader(KubeConfigLoader):
    sends_credentials = True
    proxy: Any
    expiry: Any = None
    _user: Any
    _cluster: Any

    @property
    def user_fields(self) -> Object:
        return self._user.value if self._user else {}

    @property
    def cluster_fields(self) -> Object:
        fields: Object = self._cluster.value
        return fields

    def _load_cluster_info(self) -> None:
        super()._load_cluster_info()  # type: ignore[no-untyped-call]
        self.proxy = select_proxy(self.host, self.cluster_fields.get("proxy-url"))

    def _set_config(self, client_configuration: Configuration) -> None:
        """Reload a token once it expires. The client reloads it for each request of its last five minutes."""
        super()._set_config(client_configuration)  # type: ignore[no-untyped-call]
        lock = threading.Lock()

        def refresh_token(configuration: Configuration) -> None:
            with lock:
                if self.expiry and self.expiry <= datetime.now(UTC):
                    self._load_authentication()
                    configuration.api_key["BearerToken"] = self.token

        if "BearerToken" in client_configuration.api_key:
            client_configuration.refresh_api_key_hook = refresh_token  # type: ignore[assignment]

    def _load_authentication(self) -> None:
        if not self.sends_credentials:
            return
        provider = self.user_fields.get("auth-provider")
        if provider and provider.get("name") not in AUTH_PROVIDERS:
            raise Mistake(f'The auth-provider "{provider.get("name")}" is not supported. Use an exec plugin.')
        self.expiry = None
        super()._load_authentication()  # type: ignore[no-untyped-call]
        if self.expiry and self.expiry <= datetime.now(UTC):
            # A new token is expired only if the clocks differ. Use it until the server rejects it.
            self.expiry = None
        # http.client would reject the header with an error that quotes it.
        token = getattr(self, "token", "")
        if not (token.isascii() and token.isprintable()):
            raise Mistake("The kubeconfig's token must be one line of printable ASCII characters.")

    def _load_oid_token(self, provider: object) -> bool:
        self.token = f"Bearer {load_id_token(Path(self._user.path), self.current_context['context']['user'])}"
        return True

    def _load_user_token(self) -> bool:
        """kubectl prefers `tokenFile` to `token`, and strips the file's final newline."""
        token = str(self.user_fields.get("token") or "").strip()
        if file_name := self.user_fields.get("tokenFile"):
            try:
                token = (Path(self._user.path).parent / file_name).read_text().strip() or token
            except OSError as error:
                if not token:
                    raise Mistake(f"The kubeconfig's tokenFile cannot be read: {error}") from None
        if token:
            self.token = f"Bearer {token}"
        return bool(token)

    def _load_from_exec_plugin(self) -> bool:
        """The client only logs a plugin's failure, and then continues with another identity or with none."""
        if not (plugin := self.user_fields.get("exec")):
            return False
        if not super()._load_from_exec_plugin():  # type: ignore[no-untyped-call]
            command = str(plugin.get("command"))
            is_installed = shutil.which(Path(self._cluster.path).parent / command if "/" in command else command)
            message = (
                f'The exec plugin "{command}" {"returned no credentials" if is_installed else "is not installed"}.'
            )
            raise InfrastructureError(f"{message} {plugin.get('installHint') or ''}".strip())
        return True


def _build_impersonation_headers(user: Object) -> Headers:
    extra = user.get("as-user-extra") or {}
    if not isinstance(extra, dict):
        raise Mistake("The kubeconfig's as-user-extra must be a map of lists of strings.")
    fields = [
        ("as", "Impersonate-User", [user["as"]] if user.get("as") else []),
        ("as-uid", "Impersonate-Uid", [user["as-uid"]] if user.get("as-uid") else []),
        ("as-groups", "Impersonate-Group", user.get("as-groups") or []),
        *(
            (f"as-user-extra.{key}", f"Impersonate-Extra-{quote(str(key), HEADER_NAME_PUNCTUATION)}", values or [])
            for key, values in extra.items()
        ),
    ]
    headers = []
    for field, header, values in fields:
        if not isinstance(values, list) or not all(isinstance(value, str) and value.isprintable() for value in values):
            expected = "a string" if field in ("as", "as-uid") else "a list of strings"
            raise Mistake(f"The kubeconfig's {field} must be {expected} of printable characters.")
        if values and not user.get("as"):
            raise Mistake(f'The kubeconfig sets {field} without "as", which names the user to impersonate.')
        # http.client encodes headers as Latin-1, and the server reads UTF-8.
        headers += [(header, value.encode().decode("latin-1")) for value in values]
    return headers
