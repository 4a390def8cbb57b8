"""Reaching a Dask scheduler, and only a safe one: whoever can talk to it can run code on every machine."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from typing import Any

import distributed
from distributed.comm.addressing import get_address_host, parse_address

from archfront.errors import InputError

CONNECT_SECONDS, CLOSING_SECONDS = 15, 3
SAFE_SCHEMES = "tls", "wss", "inproc"


@contextmanager
def connected(where: Any, allow_unencrypted: bool) -> Iterator[distributed.Client]:
    """`where` is a client, which stays open, or an address, which is checked before anything is sent to it."""
    try:
        is_client = isinstance(where, distributed.Client)
        address = where.scheduler.address if is_client else getattr(where, "scheduler_address", where)
        if not (allow_unencrypted or _is_safe(address)):
            raise InputError(
                f"the Dask scheduler at {address} has no TLS, so anyone on its network could read the images and run "
                "code on these machines. Use a tls:// address or an SSH tunnel (see docs/clusters.md) or, if you trust "
                "that network, add --allow-unencrypted (in Python, allow_unencrypted=True)"
            )
        client = where if is_client else distributed.Client(where, set_as_default=False, timeout=CONNECT_SECONDS)
    except InputError:
        raise
    except (OSError, ValueError, TypeError, RuntimeError, AttributeError) as error:
        raise InputError(
            f"cannot reach a Dask scheduler at {where} ({error}): start one with `dask scheduler`, and give the "
            "address that it prints"
        ) from None
    try:
        yield client
    finally:
        if not is_client:
            with suppress(Exception):  # the scheduler may be gone
                client.close(timeout=CLOSING_SECONDS)


def _is_safe(address: str) -> bool:
    if parse_address(address)[0] in SAFE_SCHEMES:
        return True
    host = get_address_host(address)
    with suppress(ValueError):  # a name
        return ip_address(host).is_loopback
    return host.casefold() == "localhost"
