"""Pages, containers, rotated keys, redirects, and the variables for proxies and certificates."""

import os

import certifi
import httpx
import pytest

from lifeloop.proxy.upstream.network import proxy_for, trusted_certificates
from lifeloop_protocol.errors import InvalidParams
from support.backend import replies

ASK = {"model": "m", "input": "Hi"}
FAR = httpx.URL("https://models.invalid/v1")


def test_admitted_pages_and_names_are_served_and_no_others(start, backend):
    flags = ["--allow-origin", "https://App.test:443/", "--allow-origin", "vscode-webview://*"]
    http = start(*flags, "--allow-host", "host.docker.internal").http
    asking = {"access-control-request-method": "POST", "access-control-request-headers": "x-a"}
    for origin in ("http://localhost:5173", "https://app.test", "vscode-webview://1a2b"):
        preflight = http.options("responses", headers=asking | {"origin": origin})
        assert preflight.status_code == 200, origin
        assert preflight.headers["access-control-allow-headers"] == "x-a"
        backend.will(replies({"output": []}, access_control_allow_origin="*"))
        for body in (ASK, []):
            answer = http.post("responses", json=body, headers={"origin": origin})
            assert answer.headers.get_list("access-control-allow-origin") == [origin]
    assert http.post("responses", json=ASK, headers={"host": "host.docker.internal:1"}).is_success
    for other in ({"host": "other.test"}, {"origin": "http://app.test"}, {"origin": "null"}):
        refusal = http.options("responses", headers=asking | other)
        assert refusal.status_code == 403, other
        assert "access-control-allow-origin" not in refusal.headers


def test_a_conversation_can_outlive_its_key(start):
    def sees(http, maker, reader):
        created = http.post("responses", json=ASK, headers=maker).json()
        return http.get(f"responses/{created['id']}", headers=reader).is_success

    new_key, ann = {"authorization": "Bearer new"}, {"x-user": "ann"}
    assert sees(start("--principal", "shared").http, {}, new_key)
    by_name = start("--principal", "header:X-User").http
    assert sees(by_name, ann, ann | new_key)
    assert not sees(by_name, ann, {"x-user": "eve"})
    assert by_name.post("responses", json=ASK).json()["error"]["code"] == "missing_principal"


def test_a_redirect_is_followed_on_the_backend_and_refused_elsewhere(proxy, backend):
    for status in (301, 307, 308):
        backend.will(replies({}, status, location="/moved"))
        assert proxy.client.responses.create(**ASK).output_text == "Fine."
        assert backend.seen[-1]._replace(path="/v1/responses") == backend.seen[-2]
        assert backend.seen[-1].path == "/moved"
    backend.seen.clear()
    for path in ("responses", "chat/completions"):
        backend.will(replies({}, 307, location=f"http://localhost:{backend.server_port}/v1"))
        answer = proxy.http.post(path, json=ASK)
        assert answer.status_code == 502
        assert "redirects to http://localhost" in answer.text
    assert len(backend.seen) == 2
    backend.will(*[replies({}, 307, location="/again")] * 6)
    assert "more than 5 times" in proxy.http.post("responses", json=ASK).text


@pytest.fixture
def variables(monkeypatch):
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_CA_BUNDLE")) or name.startswith("SSL_CERT"):
            monkeypatch.delenv(name)
    return lambda **values: [monkeypatch.setenv(*pair) for pair in values.items()]


def test_the_backend_is_reached_through_the_proxy_that_is_named(start, backend, variables):
    variables(HTTP_PROXY=backend.url.removesuffix("/v1"), NO_PROXY="127.0.0.1")
    start(backend_url="http://models.invalid").client.responses.create(**ASK)
    assert backend.seen[0].path == "http://models.invalid/v1/responses"


@pytest.mark.parametrize(
    ("url", "exempt", "is_direct"),
    [
        (FAR, "other.invalid", False),
        (FAR, "fd00::/8,[::1], .invalid", True),
        (FAR, "localhost,*", True),
        ("http://192.0.2.7", "192.0.2.0/24", True),
        ("http://[2001:db8::7]", "[2001:db8::7]", True),
        ("http://localhost", "", True),
    ],
)
def test_no_proxy_exempts_names_and_ranges(variables, url, exempt, is_direct):
    variables(ALL_PROXY="socks5://proxy.invalid:1080", NO_PROXY=exempt)
    assert (proxy_for(httpx.URL(url), None) is None) == is_direct


@pytest.mark.parametrize("name", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
def test_the_certificates_that_are_named_are_trusted_even_on_loopback(variables, tmp_path, name):
    end = "-----END CERTIFICATE-----\n"
    (tmp_path / "one.pem").write_text(certifi.contents().partition(end)[0] + end, "utf-8")
    variables(**{name: str(tmp_path / "one.pem")})
    assert len(trusted_certificates(httpx.URL("https://localhost")).get_ca_certs()) == 1


@pytest.mark.parametrize("name", ["https_proxy", "ALL_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_a_variable_that_cannot_work_is_refused_by_name(variables, name):
    variables(**{name: "socks://ann:secret@proxy.invalid"})
    with pytest.raises(InvalidParams, match=name) as caught:
        proxy_for(FAR, trusted_certificates(FAR))
    assert "secret" not in str(caught.value)
