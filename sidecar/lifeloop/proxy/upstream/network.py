"""The HTTP proxy and the certificates that the environment names for reaching the backend.

httpx would read the variables itself, but it fails on entries that do not concern our one host, and
does not say which variable was at fault.
"""

import os
import ssl
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.request import getproxies, proxy_bypass

import httpx

from lifeloop.proxy.options import is_loopback
from lifeloop_protocol.errors import InvalidParams

_CERTIFICATE_FILES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def trusted_certificates(backend: httpx.URL) -> ssl.SSLContext:
    variable = next((name for name in _CERTIFICATE_FILES if os.environ.get(name)), "")
    file, folders = os.environ.get(variable), os.environ.get("SSL_CERT_DIR") or None
    if not (file or folders) or (backend.scheme == "http" and is_loopback(backend.host)):
        return httpx.create_ssl_context(trust_env=False)
    if not file and not any(map(os.path.isdir, (folders or "").split(os.pathsep))):
        raise _unusable("SSL_CERT_DIR", "names no folder")
    try:
        return ssl.create_default_context(cafile=file, capath=folders)
    except OSError as error:
        raise _unusable(variable, f"names no file of certificates ({error.strerror})") from None


def proxy_for(backend: httpx.URL, certificates: ssl.SSLContext) -> httpx.Proxy | None:
    proxies = getproxies()
    scheme = backend.scheme if backend.scheme in proxies else "all"
    # A proxy would take a key that is meant for this machine elsewhere.
    if scheme not in proxies or is_loopback(backend.host) or _is_exempt(backend, proxies):
        return None
    address = proxies[scheme] if "://" in proxies[scheme] else f"http://{proxies[scheme]}"
    with suppress(ValueError, httpx.InvalidURL):
        url = httpx.URL(address)
        if url.host:
            return httpx.Proxy(url, ssl_context=certificates if url.scheme == "https" else None)
    variable = f"{scheme}_proxy" if f"{scheme}_proxy" in os.environ else f"{scheme.upper()}_PROXY"
    raise _unusable(variable, "is no http://, https://, socks5:// or socks5h:// URL")


def _is_exempt(backend: httpx.URL, proxies: dict[str, str]) -> bool:
    """Whether NO_PROXY covers the backend, by its name or by a range of addresses."""
    for entry in map(str.strip, proxies.get("no", "").split(",")):
        if entry in ("*", f"{backend.scheme}://{backend.host}"):
            return True
        with suppress(ValueError):
            if ip_address(backend.host) in ip_network(entry.strip("[]"), strict=False):
                return True
    return bool(proxy_bypass(backend.netloc.decode()))


def _unusable(variable: str, fault: str) -> InvalidParams:
    # Never its value, which may hold a password.
    return InvalidParams(f"${variable} {fault}. Correct it, or unset it", field=variable)
