import json
import statistics
import time
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection
from urllib.parse import urlsplit

from benchmarks.chain import SENTENCE, turn
from benchmarks.measure import Wire, compare, row
from benchmarks.work import Agent, compare_writes
from support.backend import WAIT_S, RunningProxy, ScriptedBackend
from support.doors import together
from support.postgres import private_server

CYCLES = 60
CALLERS = 8
TURNS = 12
COUNTS = (1, 2, 4)
# As when each commit waits for a replica in another region. Locks are held meanwhile.
SLOW_COMMITS = """
CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql
AS 'BEGIN PERFORM pg_sleep(0.02); RETURN NULL; END';
CREATE CONSTRAINT TRIGGER slow_commit AFTER INSERT OR UPDATE ON chain_records
INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION wait()
"""


def writes_a_second(agents):
    def cycle(agent):
        for _ in range(CYCLES):
            agent.add(), agent.claim(), agent.complete()

    start = time.perf_counter()
    together(*(partial(cycle, agent) for agent in agents))
    return 3 * CYCLES * len(agents) / (time.perf_counter() - start)


def converse(proxy, key):
    """One caller's conversation, each turn following the last."""
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    body = {"model": "m", "input": SENTENCE * 16}
    with closing(HTTPConnection(urlsplit(proxy.url).netloc, timeout=WAIT_S)) as connection:
        for _ in range(TURNS):
            connection.request("POST", "/v1/responses", json.dumps(body), headers)
            reply = connection.getresponse()
            assert reply.status == 200, reply.read()
            body["previous_response_id"] = json.load(reply)["id"]


def turns_a_second(proxies, keys):
    callers = [partial(converse, proxies[n % len(proxies)], key) for n, key in enumerate(keys)]
    start = time.perf_counter()
    together(*callers)
    return TURNS * len(keys) / (time.perf_counter() - start)


def compare_scopes(proxies, condition):
    """Callers with a key each, beside callers who share one, and so one scope's lock."""
    own_keys, one_key = [f"key{n}" for n in range(CALLERS)], ["key"] * CALLERS
    for count in COUNTS:
        rounds = [
            [turns_a_second(proxies[:count], keys) for keys in (own_keys, one_key)]
            for _ in range(3)
        ]
        apart, shared = map(statistics.median, zip(*rounds, strict=True))
        row(
            f"{count} proxy(ies), {CALLERS} keys{condition}",
            f"{apart:.0f} turns a second",
            f"one key: {shared:.0f}",
            f"{shared / apart:.2f}",
        )


def measure_proxies(server):
    with server.schema() as url, ScriptedBackend() as backend, ExitStack() as stack:
        flags = ["--database-url", url, "--state-dir"]
        proxies = [
            stack.enter_context(RunningProxy(backend.url, *flags, f"proxy{n}"))
            for n in range(max(COUNTS))
        ]
        turns_a_second(proxies, [f"warm{n}" for n in range(CALLERS)])
        compare_scopes(proxies, "")
        server.sql(SLOW_COMMITS, url)
        compare_scopes(proxies, ", commits taking 20 ms")


def measure_sidecars(server):
    with ExitStack() as stack:
        flags = ["--database-url", server.url, "--state-dir"]
        wires = [stack.enter_context(Wire(*flags, f"machine{n}")) for n in range(4)]
        local = stack.enter_context(Wire())
        compare_writes(
            Agent(wires[0], "g", 1000), {"SQLite": Agent(local, "g", 1000)}, "on a local server"
        )
        compare(
            "Reserve and commit on it", lambda: turn(wires[0]), {"SQLite": lambda: turn(local)}, 20
        )
        agents = [Agent(wire, "g", 0, f"agent{n}") for n, wire in enumerate(wires)]
        rounds = [{count: writes_a_second(agents[:count]) for count in COUNTS} for _ in range(5)]
        for count in COUNTS:
            rate = statistics.median(each[count] for each in rounds)
            row(f"{count} sidecar(s) on one goal", f"{rate:.0f} writes a second")


def run(scratch):
    with private_server() as server:
        measure_sidecars(server)
        measure_proxies(server)
