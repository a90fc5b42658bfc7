"""What the owner has decided about people."""

import time

from hke_jax.storage.database import Database


class PeopleChanges:
    def __init__(self, database: Database) -> None:
        self._database = database

    def last(self) -> int:
        return int(self._database.query("SELECT coalesce(max(id), 0) FROM people_changes")[0][0])

    def excluded(self, last: int | None = None) -> list[str]:
        """Those who are left out of the common model, or who were after row `last`."""
        rows = self._database.query(
            "SELECT person, action FROM people_changes"
            " WHERE action IN ('exclude', 'include') AND id <= coalesce(?, id) ORDER BY id",
            [last],
        )
        return sorted(person for person, action in dict(rows).items() if action == "exclude")

    def set_excluded(self, person: str, is_excluded: bool) -> None:
        with self._database.transaction() as connection:
            if (person in self.excluded()) != is_excluded:
                connection.execute(
                    "INSERT INTO people_changes (action, person, time) VALUES (?, ?, ?)",
                    ["exclude" if is_excluded else "include", person, time.time()],
                )
