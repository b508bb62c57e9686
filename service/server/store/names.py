"""Names for models. A name belongs to one owner, has numbered versions, and stands for one of them.

Whatever changes a name first updates its row, which makes concurrent changes take turns.
"""

import re
from typing import Any

from sqlalchemy import ColumnElement, Connection, LargeBinary, cast, func, literal, select
from sqlalchemy.dialects import postgresql, sqlite

from service.errors import Conflict, NotFound, quoted
from service.model.references import NAME_PATTERN, is_id
from service.server.store.database import Database, as_dict
from service.server.store.schema import models, names, versions

OF_ITS_NAME = (names.c.owner == versions.c.owner) & (names.c.name == versions.c.name)
_REFERENCE = re.compile(f"({NAME_PATTERN[1:-1]})(?:@([0-9]{{1,9}}))?")


class NameStore:
    """The names of one database."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def resolve(self, owner: str, reference: str) -> str:
        """The id of the model that an id, `name` or `name@3` stands for."""
        if is_id(reference):
            return reference
        if parts := _REFERENCE.fullmatch(reference):
            wanted = names.c.current if parts[2] is None else int(parts[2])
            query = (
                select(versions.c.model_id)
                .join(names, OF_ITS_NAME)
                .where(_own(owner, parts[1]), versions.c.version == wanted)
            )
            with self._database.read() as connection:
                if model_id := connection.scalar(query):
                    return str(model_id)
            if parts[2] is None and self.page(owner, 1, None, reference):
                raise NotFound(f"The name {quoted(reference)} has no current version; choose one with PUT /names.")
        raise NotFound(f"There is no model {quoted(reference)}.")

    def page(self, owner: str, limit: int, after: str | None, only: str | None = None) -> list[dict[str, Any]]:
        """The names that have a version, in order."""
        current = func.max(versions.c.model_id).filter(versions.c.version == names.c.current).label("model_id")
        query = select(names.c.name, names.c.current.label("version"), current, func.count().label("n_versions"))
        query = query.join_from(names, versions, OF_ITS_NAME).where(
            names.c.owner == owner, names.c.name > (after or "")
        )
        query = query.where(names.c.name == only) if only else query
        with self._database.read() as connection:
            rows = connection.execute(query.group_by(names.c.name, names.c.current).order_by(names.c.name).limit(limit))
            return list(map(as_dict, rows))

    def describe(self, owner: str, name: str) -> dict[str, Any]:
        """One entry of `page`."""
        if not re.fullmatch(NAME_PATTERN, name) or not (found := self.page(owner, 1, None, name)):
            raise NotFound(f"There is no name {quoted(name)}.")
        return found[0]

    def switch(self, owner: str, name: str, version: int) -> None:
        """Make a version current."""
        self.describe(owner, name)
        with self._database.write() as connection:
            connection.execute(names.update().where(_own(owner, name)).values(current=version))
            if not connection.scalar(select(versions.c.model_id).filter_by(owner=owner, name=name, version=version)):
                raise NotFound(f"The name {quoted(name)} has no version {version}.")

    def adopt(self, owner: str, name: str, model_id: str) -> None:
        """Make a model that has no name this name's next version, and its current one."""
        own = models.update().filter_by(owner=owner, id=model_id)
        with self._database.write() as connection:
            # This update changes nothing, but makes concurrent namings of the model take turns.
            if not (is_id(model_id) and connection.execute(own.values(owner=owner)).rowcount):
                raise NotFound(f"There is no model {quoted(model_id)}.")
            if (known := connection.execute(select(versions).filter_by(model_id=model_id)).first()) is None:
                version = add_version(connection, owner, name, model_id, promote=True)
                start = literal(f'{{"name":"{name}","version":{version},'.encode(), LargeBinary)
                document = start.op("||")(func.substr(models.c.document, 2))
                connection.execute(own.values(document=cast(document, LargeBinary)))
            elif known.name == name:
                connection.execute(names.update().where(_own(owner, name)).values(current=known.version))
            else:
                raise Conflict(f"The model is version {known.version} of {quoted(known.name)}, and is named only once.")


def add_version(connection: Connection, owner: str, name: str, model_id: str, promote: bool) -> int:
    """Give a model its name's next number, as part of the caller's transaction."""
    insert = (postgresql if connection.dialect.name == "postgresql" else sqlite).insert(names)
    changes = dict.fromkeys(("latest", "current") if promote else ("latest",), names.c.latest + 1)
    first = insert.values(owner=owner, name=name, latest=1, current=1 if promote else None)
    upsert = first.on_conflict_do_update(index_elements=["owner", "name"], set_=changes).returning(names.c.latest)
    version = int(connection.execute(upsert).scalar_one())
    connection.execute(versions.insert().values(owner=owner, name=name, version=version, model_id=model_id))
    return version


def remove_version(connection: Connection, model_id: str) -> None:
    """Before a model is deleted, likewise. A name never loses its current version while it has others."""
    if (own := connection.execute(select(versions).filter_by(model_id=model_id)).first()) is None:
        return
    update = names.update().where(_own(own.owner, own.name))
    if was_current := connection.scalar(update.values(latest=names.c.latest).returning(names.c.current)) == own.version:
        connection.execute(update.values(current=None))
    connection.execute(versions.delete().filter_by(model_id=model_id))
    if was_current and connection.scalar(
        select(versions.c.model_id).filter_by(owner=own.owner, name=own.name).limit(1)
    ):
        raise Conflict(f"The model is the current version of {quoted(own.name)}; make another one current first.")


def _own(owner: str, name: str) -> ColumnElement[bool]:
    return (names.c.owner == owner) & (names.c.name == name)
