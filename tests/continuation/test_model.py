"""The store against a dictionary."""

import hashlib
import tempfile

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from support.doors import Local, Refused

THREADS, KEYS = ["a", "b"], ["k", "k2"]
names = st.tuples(st.sampled_from(THREADS), st.sampled_from(KEYS))
blobs = st.sampled_from([b"", b"\0\xff", b"x"])
clients = st.sampled_from(["me", "you"])


def outcome(call):
    try:
        call()
    except Refused as refused:
        return refused.name
    return None


def sha256(blob):
    return None if blob is None else hashlib.sha256(blob).hexdigest()


class Store(RuleBasedStateMachine):
    def __init__(self, scratch):
        super().__init__()
        self.store = Local(state_dir=tempfile.mkdtemp(dir=scratch))
        self.model = {}

    def live(self, name):
        entry = self.model.get(name)
        return entry if entry and self.store.now < entry["expires"] else None

    def expected(self, entry, name, owner, last_read):
        if entry and owner not in (None, entry["client"]):
            return "client_id_mismatch"
        if last_read is not None and (self.live(name) or {}).get("blob") != last_read:
            return "precondition_failed"
        return None

    @rule(
        name=names,
        blob=blobs,
        client=clients,
        ttl_s=st.sampled_from([None, 0, 2, 2**64 - 1]),
        owner=st.none() | clients,
        condition=st.sampled_from([None, "absent"]) | blobs,
    )
    def put(self, name, blob, client, ttl_s, owner, condition):
        last_read = condition if isinstance(condition, bytes) else None
        expected = self.expected(self.live(name), name, owner, last_read)
        if condition == "absent" and self.live(name):
            expected = expected or "precondition_failed"
        options = {"if_absent": condition == "absent", "if_sha256": sha256(last_read)}
        options |= {"client_id": client, "ttl_s": ttl_s, "require_client_id": owner}
        assert outcome(lambda: self.store.put(name[1], blob, name[0], **options)) == expected
        if not expected:
            expires = self.store.now + (2**70 if ttl_s is None else ttl_s)
            self.model[name] = {"blob": blob, "client": client, "expires": expires}

    @rule(name=names, owner=st.none() | clients, last_read=st.none() | blobs)
    def drop(self, name, owner, last_read):
        expected = self.expected(self.model.get(name), name, owner, last_read)
        params = {"require_client_id": owner, "if_sha256": sha256(last_read)}
        params |= {"thread": name[0], "key": name[1]}
        assert outcome(lambda: self.store.call("continuation.drop", **params)) == expected
        if not expected:
            self.model.pop(name, None)

    @rule(thread=st.sampled_from(THREADS))
    def drop_thread(self, thread):
        kept = {name: entry for name, entry in self.model.items() if name[0] != thread}
        dropped = self.store.call("continuation.drop_thread", thread=thread)["dropped_count"]
        assert dropped == len(self.model) - len(kept)
        self.model = kept

    @rule()
    def gc(self):
        kept = {name: entry for name, entry in self.model.items() if self.live(name)}
        assert self.store.call("continuation.gc")["expired_entries"] == len(self.model) - len(kept)
        self.model = kept

    @rule()
    def tick(self):
        self.store.now += 1

    @invariant()
    def reads_agree(self):
        for thread in THREADS:
            assert self.store.keys(thread) == [key for key in KEYS if self.live((thread, key))]
            for key in KEYS:
                assert self.store.get(key, thread) == (self.live((thread, key)) or {}).get("blob")


def test_the_store_behaves_as_a_dictionary(tmp_path):
    run_state_machine_as_test(
        lambda: Store(tmp_path), settings=settings(max_examples=30, stateful_step_count=30)
    )
