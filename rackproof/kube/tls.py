"""Verify a server certificate as kubectl does: its chain, validity period and host name."""

import ssl
from urllib.parse import unquote, urlsplit

from kubernetes.client.configuration import Configuration
from kubernetes.client.rest import RESTClientObject
from urllib3 import make_headers

from rackproof.errors import Mistake


def create_rest_client(configuration: Configuration) -> RESTClientObject:
    # Like kubectl, verify an HTTPS proxy with the cluster's TLS settings.
    ssl_context = configuration.proxy_ssl_context = _create_ssl_context(configuration)
    proxy = urlsplit(configuration.proxy or "")
    if proxy.username is not None and proxy.scheme in ("http", "https"):
        credentials = unquote(f"{proxy.username}:{proxy.password or ''}", "latin-1")
        configuration.proxy_headers = make_headers(proxy_basic_auth=credentials)
    client = RESTClientObject(configuration)
    # Certificate paths here would be reloaded for each connection, into an SSL context that threads share.
    client.pool_manager.connection_pool_kw.update(ssl_context=ssl_context, ca_certs=None, cert_file=None, key_file=None)
    return client


def _create_ssl_context(configuration: Configuration) -> ssl.SSLContext:
    try:
        ssl_context = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
        if configuration.cert_file:
            ssl_context.load_cert_chain(configuration.cert_file, configuration.key_file)
    except OSError as error:
        raise Mistake(f"The kubeconfig's certificates for {configuration.host} cannot be read: {error}") from None
    # Strict mode requires key identifiers, which the certificates of many older clusters lack.
    ssl_context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    ssl_context.check_hostname = configuration.verify_ssl
    # urllib3 sets the ALPN list for each connection, which frees it while another thread's handshake may be copying it.
    ssl_context.set_alpn_protocols(["http/1.1"])
    ssl_context.set_alpn_protocols = lambda alpn_protocols: None  # type: ignore[method-assign]
    return ssl_context
