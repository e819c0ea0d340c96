"""Selects the proxy for an API server by kubectl's rules, which differ from those of Python's libraries."""

import os
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from rackproof.errors import Mistake

PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")


def select_proxy(server_url: str, proxy_url: str | None) -> str | None:
    """Return the kubeconfig's `proxy_url`, or else the environment's proxy unless the server is on loopback."""
    server, source = urlsplit(server_url), "The kubeconfig's proxy-url"
    if not proxy_url:
        source = f"{server.scheme.upper()}_PROXY"
        host, port = server.hostname or "", server.port or (443 if server.scheme == "https" else 80)
        exclusions = _get_environment_variable("NO_PROXY").lower().split(",")
        proxy_url = _get_environment_variable(source)
        if not proxy_url or is_loopback(host) or any(_is_excluded(host, port, entry.strip()) for entry in exclusions):
            return None
        if "://" not in proxy_url:
            proxy_url = f"http://{proxy_url}"
    with suppress(ValueError):
        proxy = urlsplit(str(proxy_url))
        if proxy.scheme in PROXY_SCHEMES and proxy.hostname and proxy.port != 0:
            # Go always has a SOCKS proxy resolve host names, which urllib3 calls socks5h.
            return proxy._replace(scheme="socks5h" if proxy.scheme == "socks5" else proxy.scheme).geturl()
    # The URL is not shown, since it may contain a password.
    raise Mistake(f"{source} must be a URL with a host and the scheme http, https or socks5.")


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


def _get_environment_variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _is_excluded(host: str, port: int, entry: str) -> bool:
    """Return whether a NO_PROXY `entry` matches: `*`, a CIDR block, or an address or domain with an optional port."""
    if entry == "*":
        return True
    if entry.count(":") == 1 or "]:" in entry:
        entry, _, entry_port = entry.rpartition(":")
        entry = entry.strip("[]")
        if entry_port not in ("", str(port)):
            return False
    try:
        address = ip_address(host)
    except ValueError:
        # A leading dot matches only subdomains.
        return host.endswith(entry.removeprefix("*")) if entry.startswith((".", "*.")) else _is_in_domain(host, entry)
    with suppress(ValueError):
        return address in ip_network(entry, strict=False)
    return False


def _is_in_domain(host: str, domain: str) -> bool:
    return bool(domain) and f".{host}".endswith(f".{domain}")
