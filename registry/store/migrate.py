"""Brings a database to this release's schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from registry.protocol.errors import ConfigurationError
from registry.store.cards import reread_cards
from registry.store.database import Database, DatabaseUnavailable, translating_errors

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the migrations inside the package; a checkout has them beside it.
_SCRIPTS = (_PACKAGE / "migrations", _PACKAGE.parent / "migrations")


async def migrate(database: Database) -> None:
    """Apply all pending migrations, or none if one fails. Several processes may run this at once."""
    dialect, config = database.dialect, Config()
    config.set_main_option("script_location", str(next(filter(Path.is_dir, _SCRIPTS))).replace("%", "%%"))
    scripts = ScriptDirectory.from_config(config)
    try:
        # Most starts have nothing to do, and take no lock.
        async with database.read(timeout=None) as connection:
            current = await connection.run_sync(_schema, scripts, dialect.place)
        if current != scripts.get_current_head():
            async with translating_errors(timeout=None), dialect.engine.begin() as connection:
                await connection.execute(dialect.begin_migration)
                await connection.run_sync(_schema, scripts, dialect.place)
                await connection.run_sync(_upgrade, config)
        await database.sync_clock()
        await reread_cards(database)
    except (DatabaseUnavailable, ValueError) as error:
        # A driver's complaint about the URL can quote its password.
        cause = error.cause if isinstance(error, DatabaseUnavailable) else "the URL is malformed"
        raise ConfigurationError(
            f"Cannot use the database {dialect.place}: {cause.rstrip('.')}. "
            "Check --database-url, and that the database exists and is running."
        ) from error


def _schema(connection: Connection, scripts: ScriptDirectory, place: str) -> str | None:
    current = MigrationContext.configure(connection).get_current_revision()
    if current and current not in {script.revision for script in scripts.walk_revisions()}:
        raise ConfigurationError(
            f"The database {place} has schema {current}, which is newer than this release. Upgrade agent-registry."
        )
    return current


def _upgrade(connection: Connection, config: Config) -> None:
    config.attributes["connection"] = connection
    command.upgrade(config, "head")
