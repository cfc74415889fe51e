"""How current the registry's own answers are."""

from datetime import datetime

from registry.directory.follower import Follower
from registry.store.database import Database
from registry.store.schedule import oldest_due, read_gaps


class Health:
    def __init__(self, database: Database, follower: Follower) -> None:
        self._database, self._follower, self._clock = database, follower, database.clock

    @property
    def stale(self) -> bool:
        return self._follower.directory.stale

    @property
    def stale_agents(self) -> int:
        return self._follower.directory.stale_agents

    @property
    def database_is_away(self) -> bool:
        return self._follower.database_is_away

    def follower_lag(self) -> float:
        """Return the seconds since the directory was last known to be current."""
        return max(0.0, self._clock() - self._follower.synced_at)

    async def crawl_lag(self) -> float:
        """Return how many seconds late the most overdue background check is."""
        now = self._clock()
        return max(0.0, now - (await oldest_due(self._database) or now))

    async def crawl_gaps(self) -> list[tuple[datetime, datetime]]:
        """Return the latest periods in which no crawler ran, oldest first. A period that is still open ends now."""
        gaps = await read_gaps(self._database, self._clock())
        return [(self._clock.date(gap.started_at), self._clock.date(gap.ended_at)) for gap in gaps]
