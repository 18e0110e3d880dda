"""One request to an address that the user named. It goes nowhere else, and takes a bounded time."""

import json
import socket
import time
from ipaddress import ip_address
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3

MAX_ANSWER_BYTES = 1 << 20
RETRIES = 2
BUSY = (429, 503)
# Endings that are reserved for private networks, or commonly used in them.
PRIVATE_ENDINGS = (
    *("localhost", "local", "localdomain", "internal", "intranet", "lan", "home", "corp", "private"),
    *("arpa", "test", "svc"),
)


class EndpointError(Exception):
    """A failure in our own words, since a server's could hold anything. After a `final` one, ask no more."""

    def __init__(self, cause: str, *, final: bool = False) -> None:
        super().__init__(cause)
        self.final = final


def post_json(url: str, body: Any, key: str | None, timeout: float) -> bytes:
    """The answer's content. A redirect is not followed: it would take the key to another address."""
    headers = {"Content-Type": "application/json"} | (
        {"Authorization": f"Bearer {key.strip()}"} if key else {}
    )
    retries = _Patient(
        RETRIES, connect=False, read=False, other=0, allowed_methods=None, status_forcelist=BUSY
    ).new(raise_on_status=False, backoff_factor=0.5, retry_after_max=int(timeout))
    try:
        with _connections(url) as connections:
            response = connections.request(
                "POST",
                url,
                body=json.dumps(body).encode(),
                headers=headers,
                timeout=timeout,
                retries=retries,
                redirect=False,
                preload_content=False,
            )
            with response:
                return _content(response, time.monotonic() + timeout)
    except (urllib3.exceptions.ReadTimeoutError, TimeoutError) as error:
        raise EndpointError("it did not answer within llm.timeout") from error
    except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
        raise EndpointError("llm.url could not be reached") from error


def proxy_for(url: str) -> str | None:
    """The environment's proxy, unless the address is on this machine or a private network."""
    parts = urlsplit(url)
    proxy, host = getproxies().get(parts.scheme), (parts.hostname or "").rstrip(".")
    if not proxy or proxy_bypass(parts.netloc) or _is_private(host):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _is_private(host: str) -> bool:
    if host.rpartition(".")[2] in PRIVATE_ENDINGS or not {".", ":"} & set(host):
        return True
    try:
        addresses = [ip_address(found[4][0]) for found in socket.getaddrinfo(host, None)]
    except socket.gaierror:  # behind some proxies, only the proxy can look up a public name
        return False
    return not all((getattr(address, "ipv4_mapped", None) or address).is_global for address in addresses)


def _connections(url: str) -> urllib3.PoolManager:
    if not (proxy := proxy_for(url)):
        return urllib3.PoolManager()
    account = urllib3.util.parse_url(proxy).auth
    return urllib3.ProxyManager(
        proxy, proxy_headers=urllib3.make_headers(proxy_basic_auth=account and unquote(account))
    )


def _content(response: urllib3.BaseHTTPResponse, deadline: float) -> bytes:
    if response.status != 200:
        status = f"the endpoint answered with HTTP status {response.status}"
        raise EndpointError(status, final=response.status in BUSY)
    content = b""
    while part := response.read1(1 << 16):
        content += part
        if time.monotonic() > deadline:
            raise TimeoutError
        if len(content) > MAX_ANSWER_BYTES:
            raise EndpointError(f"its answer was longer than {MAX_ANSWER_BYTES >> 20} MiB")
    return content


class _Patient(urllib3.Retry):
    """Waits as long as `Retry-After` says. If that is past the limit it gives up, and does not ask early."""

    def parse_retry_after(self, retry_after: str) -> float:
        seconds = urllib3.Retry().parse_retry_after(retry_after)
        if seconds > self.retry_after_max:
            raise EndpointError(f"it asked to wait {seconds:,.0f} s, which is past llm.timeout", final=True)
        return seconds
