"""The ways in which a PostgreSQL store is reached."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.service.harness import free_port
from tests.service.proxies import pgbouncer
from tests.service.samples import answer, fit, refusal, regression

pytestmark = pytest.mark.external


def test_through_pgbouncer_in_transaction_mode(postgres, start_server):
    with pgbouncer(postgres.port) as port:
        server = start_server(database_url=postgres.new_database().replace(f":{postgres.port}/", f":{port}/"))
        # Nothing but fits at first: the rollback that ends a read would make the driver forget what it has prepared.
        with ThreadPoolExecutor(8) as pool:
            models = list(pool.map(lambda _: fit(server.client, n_lambdas=3), range(400)))
        assert answer(server.client.get(f"/models/{models[-1]['model_id']}")) == models[-1]
        job = answer(server.client.post("/jobs", json=regression()), 202)
        assert server.finished_job(job["job_id"])["status"] == "succeeded"
        server.stop()


def test_a_list_of_hosts_reaches_the_one_that_is_up(postgres, start_server):
    url = postgres.new_database().replace("@", f"@127.0.0.1:{free_port()},")
    client = start_server(database_url=url + "?application_name=lasso").client
    answer(client.get(f"/models/{fit(client)['model_id']}"))


def test_a_missing_privilege_is_named(postgres, start_server):
    url = postgres.new_database()
    limited = url.replace("lasso@", "guest:hunter2@")
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute("CREATE ROLE guest LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
        command = [sys.executable, "-m", "service", "key"]
        ended = subprocess.run(
            command, env=os.environ | {"LASSO_DATABASE_URL": limited}, capture_output=True, text=True
        )
        assert ended.stderr.splitlines()[-1].startswith("lasso-service: The store's role lacks a privilege")
        assert not {"Traceback", "hunter2"} & set(re.findall(r"\w+", ended.stderr))

        start_server(database_url=url).stop()
        admin.execute("GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO guest")
        client = start_server(database_url=limited).client
        fit(client)
        admin.execute("REVOKE INSERT ON lasso_models FROM guest")
        refusal(client.post("/fit", json=regression()), 503, "privilege", "lasso_models")
