"""On PostgreSQL each scope has its own lock, and what spans the scopes still holds."""

from contextlib import ExitStack
from functools import partial

import pytest

from lifeloop.chain.placement import Stores, scope_key
from lifeloop.chain.store.queries import LOCK, Table, scope_lock
from lifeloop.chain.store.schema import SCHEMA, USAGE_SLOTS
from lifeloop.storage.sql.postgres import Postgres
from lifeloop.storage.sql.transaction import Schema
from lifeloop_protocol.chain import Scope
from lifeloop_protocol.errors import StorageFailure
from support.chains import SCOPE, Chains, said
from support.doors import Local, allowing, together

OTHER = {"tenant_id": "other"}
OUR_LOCK = scope_lock(scope_key(Scope(**SCOPE)))
on_postgresql = pytest.mark.parametrize("on_each_database", ["postgresql"], indirect=True)


@pytest.fixture
def database(local):
    return local.context.shared(Stores).persistent


@pytest.fixture
def impatient(local):
    door = Local()
    door.context.patience_s = 0.1
    return door


@on_postgresql
def test_an_unfinished_write_holds_up_its_own_scope_alone(chains, database, impatient):
    stored, others = chains.turn("a"), Chains(impatient, OTHER)
    with database.write(OUR_LOCK) as tx:
        Table(tx).remove(stored)
        theirs = others.turn("c", after=others.turn("b"))
        assert others.texts(theirs) == ["b", "c"]
        assert others("delete", theirs) == {"status": "ok"}
        assert Chains(impatient).refusal("reserve") == "storage_failure"
    assert impatient.call("check")["ok"]


@on_postgresql
def test_the_lock_on_the_whole_store_holds_up_every_scope(database, impatient):
    with database.write(LOCK):
        assert Chains(impatient, OTHER).refusal("reserve") == "storage_failure"


@on_postgresql
def test_a_sweep_leaves_a_busy_scope_for_later(local, chains, database, impatient):
    expired = chains.turn("a", policy={"ttl_s": 5})
    local.now += 5
    with database.write(OUR_LOCK) as tx:
        Chains(impatient, OTHER).reserve()
        assert Table(tx).find(expired)
    Chains(impatient, OTHER).reserve()
    with database.read() as tx:
        assert Table(tx).find(expired) is None


@on_postgresql
def test_no_more_writes_overlap_than_the_limits_allow_for(database, impatient, monkeypatch):
    monkeypatch.setattr("lifeloop.storage.sql.postgres_pool.MAX_CONNECTIONS", USAGE_SLOTS)
    with ExitStack() as stack:
        writes = [database.write(scope_lock(str(number))) for number in range(USAGE_SLOTS)]
        slots = {Table(stack.enter_context(write)).usage_slot() for write in writes}
        assert len(slots) == USAGE_SLOTS
        assert Chains(impatient).refusal("reserve") == "storage_failure"


@pytest.mark.parametrize("limit", ["chain_max_records", "chain_max_bytes"])
def test_racing_scopes_fill_the_store_exactly(local, chains, limit):
    size = chains("get", chains.turn("x"))["size_bytes"]
    most = 100 if limit == "chain_max_records" else 100 * size

    def fill(tenant):
        racer, count = Chains(Local(**{limit: most}), {"tenant_id": tenant}), 0
        with allowing("storage_limit_exceeded"):
            while racer.turn(input_items=[said("x")]):
                count += 1
        return count

    assert sum(together(*(partial(fill, tenant) for tenant in "abcdef"))) == 99
    assert local.call("check")["ok"]


def test_the_first_schema_is_migrated_with_its_count_and_then_refuses_its_writers(postgres):
    with postgres.schema() as url:
        door = Local(database_url=url)
        first_release = Postgres(door.context, Schema("chain", SCHEMA.migrations[:1]), url)
        with first_release.write(LOCK) as tx:
            tx.run("UPDATE chain_usage SET records = 7")
        Chains(door).reserve()
        assert postgres.sql("SELECT sum(records) FROM chain_usage", url) == [(8,)]
        with pytest.raises(StorageFailure, match="upgrade it"), first_release.write(LOCK):
            pass
