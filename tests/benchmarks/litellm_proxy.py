"""LiteLLM's proxy, to measure beside ours.

It is large, and pins its dependencies, so it lives in a venv of its own:

    python3 -m venv litellm && litellm/bin/pip install 'litellm[proxy]'
    LITELLM=$PWD/litellm/bin/litellm tests/benchmarks/run litellm_proxy
"""

import json
import os
import socket
import statistics
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import row, show
from benchmarks.proxy import (
    ANSWER,
    OPEN_STREAMS,
    QUESTION,
    TURNS,
    Caller,
    backend_url,
    events_a_second,
    follow_up_s,
    mib_with_open_streams,
    request,
)
from support.backend import RunningProxy
from support.doors import wait_until

PROGRAM = os.environ.get("LITELLM")
START_WAIT_S = 240
# Without these it fetches each from the internet.
_BUNDLED = [
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
]


class Running(NamedTuple):
    url: str
    process: subprocess.Popen


@contextmanager
def running_litellm(direct_url):
    """One worker on loopback, with no database."""
    models = [
        {
            "model_name": name,
            "litellm_params": {
                "model": f"openai/{name}",
                "api_base": direct_url,
                "api_key": "dummy",
            },
            "model_info": {"supports_native_streaming": True},
        }
        for name in ("short", "long", "held")
    ]
    config = {
        "model_list": models,
        # The dummy key that `Caller` sends. The scripted backend has no list of models to refresh.
        "general_settings": {"master_key": "ann", "disable_model_info_refresh": True},
        "litellm_settings": {"telemetry": False},
    }
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as home, Path(home, "log").open("w+") as log:
        Path(home, "config.yaml").write_text(json.dumps(config))
        # In production mode it reads no .env file.
        environment = {"HOME": home, "LITELLM_MODE": "PRODUCTION", "LITELLM_LOG": "ERROR"}
        environment |= {f"LITELLM_LOCAL_{name}": "True" for name in _BUNDLED}
        command = [PROGRAM, "--config", "config.yaml", "--host", "127.0.0.1", "--port", str(port)]
        with subprocess.Popen(
            command, cwd=home, env=environment, stdout=log, stderr=log
        ) as process:

            def is_listening():
                assert process.poll() is None, Path(log.name).read_text()[-2000:]
                with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
                    return True

            try:
                wait_until(is_listening, START_WAIT_S)
                yield Running(f"http://127.0.0.1:{port}/v1", process)
            finally:
                process.kill()


def whole_history_s(*urls):
    """The median wait for the first event at each URL, when the caller sends all 64 turns.

    For such a backend LiteLLM passes `previous_response_id` on, and does not resolve it.
    """
    whole = request("short", [QUESTION, ANSWER] * TURNS + [QUESTION])
    with ExitStack() as stack:
        callers = [stack.enter_context(closing(Caller(url))) for url in urls]
        rounds = [[caller.first_event_s(whole) for caller in callers] for _ in range(50)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def run(scratch):
    if not PROGRAM:
        row("LiteLLM's proxy", "not run: set LITELLM to its command")
        return
    with backend_url() as url, RunningProxy(url) as proxy, running_litellm(url) as litellm:
        ours, direct = follow_up_s(proxy.url, url)
        theirs, their_direct = whole_history_s(litellm.url, url)
        ours, theirs = ours - direct, theirs - their_direct
        measure = f"Added before the first event, after {TURNS} turns"
        row(measure, show(ours), f"LiteLLM: {show(theirs)}", f"{ours / theirs:.2f}")
        ours, theirs = events_a_second(proxy.url, litellm.url)
        row("Events a second", f"{ours:,.0f}", f"LiteLLM: {theirs:,.0f}", f"{theirs / ours:.2f}")
        theirs = mib_with_open_streams(litellm.url, litellm.process.pid, url)
    # A fresh backend, since one that has released its streams holds no more.
    with backend_url() as url, RunningProxy(url) as proxy:
        ours = mib_with_open_streams(proxy.url, proxy.process.pid, url)
    measure = f"Memory with {OPEN_STREAMS} open streams"
    row(measure, f"{ours:.0f} MiB", f"LiteLLM: {theirs:.0f} MiB", f"{ours / theirs:.2f}")
