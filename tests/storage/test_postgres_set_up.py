"""Schemas and rights: a store stays in sight, and each cure that we name works."""

import re

import pytest

from lifeloop.chain.store.schema import SCHEMA as CHAIN
from lifeloop.core.failures import install_command
from lifeloop.storage.sql.postgres_dialect import split_script, translate
from lifeloop.work.store.schema import SCHEMA as WORK
from support.chains import Chains
from support.doors import Local, OneShot
from support.goals import Goal
from support.postgres import role_of


@pytest.fixture
def url(postgres):
    with postgres.database() as url:
        yield url


def command(url):
    return OneShot("--database-url", url)


def create_goal(url, goal_id="g"):
    Goal(command(url), goal_id)("goal.create", objective="o")


def goal_ids(url):
    return [goal["goal_id"] for goal in command(url).call("work.goal.list")["goals"]]


def only(url, schema):
    return f"{url}?options=-csearch_path%3D{schema}"


def advice(url):
    """All that `check` says of the work database."""
    (problem,) = [
        each for each in command(url).call("check")["problems"] if each["family"] == "work"
    ]
    return f"{problem['problem']} {problem['next_step']}"


def add_role_schema(postgres, url):
    postgres.sql(f"CREATE SCHEMA AUTHORIZATION {role_of(url)}", url)


def split_as_first_release_did(postgres, url, *families):
    """Empty tables of these families, in a new schema that comes first on the search path."""
    add_role_schema(postgres, url)
    columns = "family TEXT PRIMARY KEY, version BIGINT NOT NULL, store_id TEXT NOT NULL"
    postgres.sql(f"CREATE TABLE lifeloop_schema ({columns})", url)
    for schema in families:
        postgres.sql(f"INSERT INTO lifeloop_schema VALUES ('{schema.family}', 1, 'id')", url)
        for statement in split_script(schema.migrations[0]):
            postgres.sql(translate(statement), url)


def test_a_schema_named_after_the_role_hides_nothing(postgres, url):
    create_goal(url)
    add_role_schema(postgres, url)
    Chains(command(url)).reserve()
    assert goal_ids(url) == ["g"]
    assert postgres.sql("SELECT tablename FROM pg_tables WHERE schemaname = user", url) == []


@pytest.mark.parametrize("families", [[CHAIN], [CHAIN, WORK]], ids=["chain", "both"])
def test_a_store_that_was_split_is_whole_again(postgres, url, families):
    create_goal(url)
    split_as_first_release_did(postgres, url, *families)
    chains = Chains(command(url))
    assert chains.texts(chains.turn("a")) == ["a"]
    assert goal_ids(url) == ["g"]
    assert command(url).call("check")["ok"]


def test_the_choice_of_a_schema_holds_when_another_gains_rows(postgres, url):
    create_goal(url)
    split_as_first_release_did(postgres, url, WORK)
    assert goal_ids(url) == ["g"]
    create_goal(only(url, role_of(url)), "later")
    assert goal_ids(url) == ["g"]
    assert f"hide those in {role_of(url)}" in advice(url)


def test_goals_in_two_schemas_are_named_and_can_be_brought_together(postgres, url):
    def move(url, to):
        goal = Goal(command(url), "old")
        goal("cutover.apply", to=to, plan_sha256=goal("cutover.preview", to=to)["plan_sha256"])

    create_goal(url, "old")
    split_as_first_release_did(postgres, url, WORK)
    create_goal(only(url, role_of(url)), "new")
    assert goal_ids(url) == ["new"]
    move(f"{url}?{re.search(r'options=[^ ]+', advice(url))[0]}", "sqlite")
    move(url, "postgresql")
    postgres.sql('ALTER ROLE CURRENT_USER SET search_path = "$user"', url)
    assert goal_ids(url) == ["new", "old"]
    assert command(url).call("check")["ok"]


def test_another_roles_store_later_on_the_path_is_left_alone(postgres, url):
    add_role_schema(postgres, url)
    create_goal(url, "ours")
    create_goal(postgres.as_administrator(url), "theirs")
    assert goal_ids(url) == ["ours"]
    assert command(url).call("check")["ok"]


@pytest.mark.parametrize(
    "mistake", ["a database without an owner", "another role's tables", "no schema"]
)
def test_a_missing_right_is_cured_by_the_statement_that_check_gives(postgres, mistake):
    with postgres.database(is_owned=False) as url:
        administrator = postgres.as_administrator(url)
        if mistake == "another role's tables":
            command(administrator).call("check")
        elif mistake == "no schema":
            postgres.sql("DROP SCHEMA public", administrator)
        else:  # As PostgreSQL has it since version 15.
            postgres.sql("REVOKE CREATE ON SCHEMA public FROM PUBLIC", administrator)
        postgres.sql(re.search("`(.*?)`", advice(url))[1], administrator)
        create_goal(url)
        assert command(url).call("check")["ok"]


def test_a_read_only_server_is_named_and_a_sidecar_recovers_from_it(postgres, url):
    create_goal(url)
    postgres.sql(f"ALTER ROLE {role_of(url)} SET default_transaction_read_only = on")
    door = Local(database_url=url)
    assert "is read-only" in door.refusal("work.todo.add", goal_id="g", text="x")["reason"]
    postgres.sql(f"ALTER ROLE {role_of(url)} SET default_transaction_read_only = off")
    assert Goal(door).add() == "todo_1"


@pytest.mark.parametrize(
    ("receipt", "installer"), [("pipx_metadata.json", "pipx"), ("uv-receipt.toml", "uv tool")]
)
def test_the_extra_is_added_with_what_installed_lifeloop(monkeypatch, tmp_path, receipt, installer):
    (tmp_path / receipt).touch()
    monkeypatch.setattr("sys.prefix", str(tmp_path))
    assert f"{installer} install --force '.[mcp,postgres" in install_command("postgres")
