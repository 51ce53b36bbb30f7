"""The family's tables, as the migrations that build them."""

from lifeloop.storage.sql.transaction import Schema

# A depth of 0 is a reservation. Times are in milliseconds. `head` holds a Head as JSON.
# `review_at` is when `reclaim` should next look at the record: its expiry, the end of its hold,
# or NEVER once it has expired and only a child keeps it. `chain_items` finds a turn by a key: that
# of an item in it, or that of the break which took its parent. It finds a piece in the same way.
_VERSION_1 = """
CREATE TABLE chain_records (
    response_id TEXT PRIMARY KEY, scope TEXT NOT NULL, parent_id TEXT, depth BIGINT NOT NULL,
    expires_at BIGINT NOT NULL, review_at BIGINT NOT NULL, size BIGINT NOT NULL,
    head BYTEA NOT NULL, input_items BYTEA NOT NULL, output_items BYTEA NOT NULL);
CREATE INDEX chain_records_by_parent ON chain_records (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX chain_records_by_review ON chain_records (review_at);
CREATE TABLE chain_items (
    item_key TEXT, response_id TEXT, PRIMARY KEY (item_key, response_id)) WITHOUT ROWID;
CREATE INDEX chain_items_by_response ON chain_items (response_id);
CREATE TABLE chain_usage (records BIGINT NOT NULL, bytes BIGINT NOT NULL);
INSERT INTO chain_usage VALUES (0, 0);
"""
USAGE_SLOTS = 64
# PostgreSQL counts usage in several rows, so that overlapping writes each have their own. The lock
# is LOCK, by its number: it waits out any write of version 1, which would add to every row.
_SERVER_VERSION_2 = """
SELECT pg_advisory_xact_lock(21234997474584161);
ALTER TABLE chain_usage ADD COLUMN slot BIGINT PRIMARY KEY DEFAULT 0;
INSERT INTO chain_usage SELECT 0, 0, generate_series(1, 63);
"""
# Earlier turns stay as they are, since a turn that names no piece is still a valid one.
_ADD_PIECES = """
CREATE TABLE chain_pieces (
    piece_key TEXT PRIMARY KEY, scope TEXT NOT NULL, size BIGINT NOT NULL, body BYTEA NOT NULL);
CREATE TABLE chain_piece_uses (piece_key TEXT PRIMARY KEY, uses BIGINT NOT NULL) WITHOUT ROWID;
ALTER TABLE chain_records ADD COLUMN is_folded BIGINT NOT NULL DEFAULT 0;
CREATE INDEX chain_records_folded ON chain_records (scope, expires_at) WHERE is_folded = 1;
"""
SCHEMA = Schema("chain", (_VERSION_1, _ADD_PIECES))
SERVER_SCHEMA = Schema("chain", (_VERSION_1, _SERVER_VERSION_2, _ADD_PIECES))
# Only in memory are records looked up by their scope.
MEMORY_SCHEMA = Schema(
    "chain", (*SCHEMA.migrations, "CREATE INDEX chain_records_by_scope ON chain_records (scope)")
)
