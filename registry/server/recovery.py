"""Replaces a lost or leaked admin token. Whoever can use the data folder and the database may do so."""

import asyncio
from http import HTTPStatus
from pathlib import Path

import aiohttp
from sqlalchemy import select

from registry.domain.records import digest
from registry.local import LocalRegistry, announce, find_local, local_url, write_private
from registry.operations.tokens import new_secret
from registry.protocol.errors import ConfigurationError
from registry.server.node import Node
from registry.settings import Settings, variable
from registry.store.tables import tokens

_ADMIN_TOKEN = variable("admin_token")


def reset_admin_token(settings: Settings) -> str:
    """Revoke every generated admin token, and return the data folder's new one. `serve` may be running."""
    if settings.admin_token:
        raise ConfigurationError(f"The admin token is set by {_ADMIN_TOKEN}. Change that, and restart the registry.")
    return asyncio.run(_reset(settings))


async def _reset(settings: Settings) -> str:
    node, folder = Node(settings), settings.data_dir
    is_sqlite = not node.database.dialect.place.startswith("postgresql://")
    if not folder.is_dir() or (is_sqlite and not Path(node.database.dialect.place).exists()):
        await node.outbound.close()
        raise _nothing_to_reset(node)
    async with node.open():
        async with node.database.read() as connection:
            old = list(await connection.scalars(select(tokens.c.digest).where(tokens.c.kind == "generated")))
        if not old:
            raise _nothing_to_reset(node)
        secret, local = new_secret(), find_local(folder)
        await node.operations.tokens.adopt(secret)
        try:
            if local and await _is_refused(local.url, secret):
                raise ConfigurationError(
                    f"The registry at {local.url} does not use {node.database.dialect.place}, or has {_ADMIN_TOKEN} "
                    "set. Nothing was changed. Pass the --database-url that it has, or change that variable."
                )
            _save(folder, LocalRegistry(local.url if local else local_url(settings.host, settings.port), secret))
        except ConfigurationError:
            await node.operations.tokens.retire(digest(secret.encode()))
            raise
        for hashed in old:
            await node.operations.tokens.retire(hashed)
    return secret


def _nothing_to_reset(node: Node) -> ConfigurationError:
    return ConfigurationError(
        f"No admin token was generated for {node.database.dialect.place} and the data folder {node.settings.data_dir}. "
        f"Pass the --data-dir and --database-url that `serve` has. If it has {_ADMIN_TOKEN} set, change that instead."
    )


async def _is_refused(url: str, secret: str) -> bool:
    """Whether the running registry refuses the new token. If so, the reset was made in the wrong database."""
    headers, timeout = {"Authorization": f"Bearer {secret}"}, aiohttp.ClientTimeout(10)
    try:
        async with aiohttp.request("GET", f"{url}/v1/tokens?limit=1", headers=headers, timeout=timeout) as reply:
            return reply.status == HTTPStatus.UNAUTHORIZED
    except (aiohttp.ClientError, TimeoutError):
        return False  # it is not running


def _save(folder: Path, local: LocalRegistry) -> None:
    try:
        write_private(folder / "admin-token", f"{local.token}\n".encode())
        announce(folder, local)
    except OSError as error:
        detail = f"Cannot write in the data folder {folder}: {error.strerror}. Run this as the user who runs `serve`."
        raise ConfigurationError(detail) from error
