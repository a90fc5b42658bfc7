"""Who is who, and what the owner does about a person."""

from hke_jax.storage.links import Links
from hke_jax.storage.names import Names, check_no_program, known_people, lookalikes
from hke_jax.storage.renaming import known_person
from hke_jax.study.arguments import checked_person
from hke_jax.study.study import Study
from hke_jax.ui.protocol import Json


class Roster:
    def __init__(self, study: Study) -> None:
        self._study, self._database = study, study.database

    def present_name(self, name: str) -> Json:
        return {"person": self._study.log.names().current(checked_person(name))}

    def whois(self, name: str) -> Json:
        """Whom the name leads to and, if that is nobody yet, the people who may be meant."""
        person, known = self.present_name(name)["person"], known_people(self._database)
        check_no_program(self._database, person)
        # The page cannot answer under a name with stray spaces, which only a file or a program can give.
        meant = [] if person in known else lookalikes(person, known)
        return {
            "person": person,
            "is_former": person != checked_person(name),
            "lookalikes": [each for each in meant if each == " ".join(each.split())],
        }

    def person_details(self, name: str) -> Json:
        names, known = Names(self._database), known_people(self._database)
        person = known_person(self._database, name)
        return {
            "excluded": person in self._study.excluded(),
            "others": [each for each in known if each != person],
            "lookalikes": lookalikes(person, known),
            "merged": [each.name for each in names.merges if names.holder(each) == person],
            "links": [link.id for link in Links(self._database).of(person)],
        }

    def rename_person(self, name: str, to: str) -> None:
        self._study.rename_person(name, to)

    def merge_people(self, name: str, into: str) -> None:
        self._study.merge_people(name, into)

    def separate_person(self, name: str) -> None:
        self._study.separate_person(name)

    def exclude_person(self, name: str) -> None:
        self._study.exclude(name)

    def include_person(self, name: str) -> None:
        self._study.include(name)
