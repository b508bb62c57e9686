"""An older store gains its tables, on both databases, even if the first start is killed at any statement."""

import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import pytest
import sqlalchemy as sa

from service.errors import Conflict, NotFound
from service.server.store import Database, ModelStore, NameStore, NewModel, schema
from tests.service.harness import ROOT

RELEASE = ROOT / "tests/released/fbb464f/store.sql"
TO_VERSION_2 = """
CREATE TABLE lasso_names (
    owner TEXT NOT NULL, name TEXT NOT NULL, current INTEGER, latest INTEGER NOT NULL, PRIMARY KEY (owner, name)
);
CREATE TABLE lasso_versions (
    model_id TEXT NOT NULL, owner TEXT NOT NULL, name TEXT NOT NULL, version INTEGER NOT NULL,
    PRIMARY KEY (model_id), UNIQUE (owner, name, version)
);
UPDATE lasso_properties SET value = '2' WHERE name = 'version';
"""
KILLED_AT = """
import os, pathlib, sys, sqlalchemy
from service.server.store import Database
changes = []
@sqlalchemy.event.listens_for(sqlalchemy.Engine, "after_cursor_execute")
def die(connection, cursor, statement, *_):
    changes.extend({statement.split()[0]} & {"CREATE", "DELETE", "INSERT"})
    if len(changes) == int(sys.argv[2]):
        os.kill(os.getpid(), 9)
Database(sys.argv[1] if "://" in sys.argv[1] else pathlib.Path(sys.argv[1]))
"""


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.external)])
def released(request, tmp_path):
    """Makes the release's store anew, and gives its location."""
    files = (tmp_path / f"store{number}" for number in count())

    def make(version=1):
        with closing(sqlite3.connect(file := next(files))) as source:
            source.executescript(RELEASE.read_text() + TO_VERSION_2 * (version == 2))
        return (
            file if request.param == "sqlite" else in_postgres(file, request.getfixturevalue("postgres").new_database())
        )

    return make


def in_postgres(file, url):
    """The same tables and rows."""
    source, target = (
        sa.create_engine(f"sqlite:///{file}"),
        sa.create_engine(url.replace("postgresql", "postgresql+psycopg")),
    )
    tables = sa.MetaData()
    sa.event.listen(tables, "column_reflect", lambda _, __, column: column.update(type=column["type"].as_generic()))
    tables.reflect(source)
    with source.connect() as rows, target.begin() as copy:
        tables.create_all(copy)
        for table in tables.sorted_tables:
            for row in rows.execute(table.select()).mappings():
                copy.execute(table.insert(), dict(row))
    source.dispose()
    target.dispose()
    return url


def named(name="price"):
    return NewModel(schema.new_id(), b'{"target": "y"}', b'{"a":1}', name, points=b"points")


@pytest.mark.parametrize(("version", "changes"), [(1, 5), (2, 3)])
def test_a_start_that_is_killed_halfway_loses_nothing(released, version, changes):
    with closing(sqlite3.connect(":memory:")) as source:
        source.executescript(RELEASE.read_text())
        stored = source.execute("SELECT owner, id, document FROM lasso_models").fetchall()
    for statement in count(1):
        location = released(version)
        ended = subprocess.run([sys.executable, "-c", KILLED_AT, str(location), str(statement)], cwd=ROOT)
        with closing(Database(location)) as database:
            models, owner = ModelStore(database), stored[0][0]
            assert all(models.document(owner, model_id) == document for owner, model_id, document in stored)
            assert {(entry["family"], entry["name"]) for entry in models.page(owner, 100, None)} == {("gaussian", None)}
            assert models.add(owner, model := named()).document == b'{"version":1,"a":1}'
            assert NameStore(database).resolve(owner, "price") == model.id
            assert models.points_reader(model.id)(0, 6) == model.points
            assert database.remember("version", "") == "3"
        if ended.returncode == 0:
            break
        assert ended.returncode == -9
    assert statement == changes + 1


def test_concurrent_changes_never_leave_a_name_without_its_model(released):
    with closing(Database(released())) as database, ThreadPoolExecutor(6) as pool:
        models, names = ModelStore(database), NameStore(database)
        added = list(pool.map(lambda _: models.add("ann", named()), range(24)))
        assert {model.document for model in added} == {b'{"version":%d,"a":1}' % at for at in range(1, 25)}
        for version in range(1, 24):
            model_id = names.resolve("ann", f"price@{version}")
            racing = [pool.submit(names.switch, "ann", "price", version), pool.submit(models.delete, "ann", model_id)]
            failures = [type(error) for task in racing if (error := task.exception())]
            assert failures in ([Conflict], [NotFound])
            models.require("ann", names.resolve("ann", "price"))
