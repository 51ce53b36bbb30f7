"""Every route other than creating a response."""

import hashlib

import openai
import pytest
from openai.types.responses import ResponseItemList

from support import needs
from support.backend import asked, events_in, events_of, message, plays, replies
from support.chains import Chains, said

UNKNOWN = "resp_" + "A" * 22


@pytest.mark.parametrize("stream", [False, True])
def test_get_gives_the_response_that_the_client_got(proxy, backend, stream):
    backend.will(plays(events_in(needs.sample("responses/text.sse").read_text())))
    answer = proxy.http.post("responses", json={"input": "Hi", "stream": stream})
    created = events_in(answer.text)[-1]["response"] if stream else answer.json()
    assert proxy.http.get(f"responses/{created['id']}").json() == created


def test_a_response_whose_settings_are_in_a_second_record_is_read_and_erased(proxy, door, records):
    """As 0.2.0 stored them."""
    scope = {"principal_id": hashlib.sha256(b"ann").hexdigest()}
    response_id = Chains(door, scope).turn("Hi")
    envelopes = Chains(door, scope | {"session_id": "envelopes"})
    record_id = envelopes.reserve()
    fields = {"id": response_id, "instructions": "Be brief."}
    item = {"type": "lifeloop:envelope", "id": response_id, "record_id": record_id}
    envelopes("commit", record_id, output_items=[item | {"response": fields}])
    assert proxy.http.get(f"responses/{response_id}").json() == fields | {"output": []}
    proxy.client.responses.delete(response_id)
    assert records() == 0


def test_delete_erases_the_items_and_the_settings(proxy, backend, records, state):
    backend.will(plays(events_of(message("private answer"), instructions="private orders")))
    created = proxy.client.responses.create(model="m", input="private question")
    answer = proxy.http.delete(f"responses/{created.id}")
    assert answer.json() == {"id": created.id, "object": "response", "deleted": True}
    assert records() == 0
    assert [path for path in state.glob("chain.db*") if b"private" in path.read_bytes()] == []


@pytest.mark.parametrize("response_id", [UNKNOWN, "nonsense"])
def test_an_unknown_id_gets_openais_own_errors(proxy, backend, response_id):
    responses = proxy.client.responses
    for call in (responses.retrieve, responses.delete, responses.input_items.list):
        with pytest.raises(
            openai.NotFoundError, match=f"Response with id '{response_id}' not found"
        ):
            call(response_id)
    answer = proxy.http.post("responses", json={"input": "Hi", "previous_response_id": response_id})
    assert answer.status_code == 400
    assert answer.json()["error"] == {
        "message": f"Previous response with id '{response_id}' not found.",
        "type": "invalid_request_error",
        "param": "previous_response_id",
        "code": "previous_response_not_found",
    }
    assert backend.seen == []


def texts(items):
    return [item.content[0].text for item in items]


def test_input_items_are_paged_in_either_order(client):
    words = [str(number % 7) for number in range(45)]
    created = client.responses.create(model="m", input=[*map(said, words)])
    listing = client.responses.input_items.list
    assert len(listing(created.id).data) == 20
    assert texts(listing(created.id)) == words[::-1]
    assert texts(listing(created.id, order="asc", limit=4)) == words
    assert listing(created.id, limit=45).has_more is False


def test_input_items_hold_the_history_even_if_the_backend_reuses_ids(client):
    latest = None
    for text in ("One", "Two", "Three"):
        latest = client.responses.create(model="m", input=text, previous_response_id=latest).id
    listed = client.responses.input_items.list(latest, order="asc", limit=1)
    assert texts(listed) == ["One", "Fine.", "Two", "Fine.", "Three"]


def test_input_items_after_a_deleted_turn_are_the_responses_own(client):
    first = client.responses.create(model="m", input="One")
    second = client.responses.create(model="m", input="Two", previous_response_id=first.id)
    client.responses.delete(first.id)
    assert texts(client.responses.input_items.list(second.id)) == ["Two"]


def test_listed_items_fit_the_clients_types(proxy):
    items = [
        said("Hi"),
        {"role": "assistant", "content": "Hello"},
        {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "1"},
    ]
    created = proxy.client.responses.create(model="m", input=items)
    page = proxy.http.get(f"responses/{created.id}/input_items").json()
    assert len(ResponseItemList.model_validate(page).data) == 4


def test_bad_paging_is_refused(proxy):
    created = proxy.client.responses.create(model="m", input="Hi")
    for query in ("limit=0", "limit=101", "limit=x", "order=up", "after=msg_none"):
        assert proxy.http.get(f"responses/{created.id}/input_items?{query}").status_code == 400


def test_compact_and_input_tokens_are_sent_the_history_even_at_the_depth_limit(start, backend):
    client = start("--chain-max-depth", "1").client
    first = client.responses.create(model="m", input="One")
    backend.will(replies({"id": "cmp_1", "output": []}), replies({"input_tokens": 7}))
    follow_up = {"model": "m", "input": "Two", "previous_response_id": first.id}
    assert client.responses.compact(**follow_up).id == "cmp_1"
    assert client.responses.input_tokens.count(**follow_up).input_tokens == 7
    whole = {"model": "m", "input": [asked("One"), message("Fine."), asked("Two")]}
    assert [(each.path, each.body) for each in backend.seen[1:]] == [
        ("/v1/responses/compact", whole),
        ("/v1/responses/input_tokens", whole),
    ]


def test_other_paths_pass_through(proxy, backend):
    backend.will(replies({"data": [{"id": "m"}]}), replies({"no": 1}, 418), replies({}))
    assert [model.id for model in proxy.client.models.list()] == ["m"]
    answer = proxy.http.post("files/a%2Fb?x=1%202", json={"previous_response_id": "kept"})
    proxy.http.get(proxy.url.replace("/v1", "/health"))
    assert (answer.status_code, answer.json()) == (418, {"no": 1})
    assert backend.seen[1].body == {"previous_response_id": "kept"}
    assert [each.path for each in backend.seen] == [
        "/v1/models",
        "/v1/files/a%2Fb?x=1%202",
        "/health",
    ]


@pytest.mark.parametrize(
    ("base", "path"),
    [
        ("", "/v1/responses"),
        ("/v1/", "/v1/responses"),
        ("/ai?version=2", "/ai/responses?version=2"),
    ],
)
def test_the_backends_url_is_a_base_url(start, backend, base, path):
    client = start(backend_url=backend.url.removesuffix("/v1") + base).client
    client.responses.create(model="m", input="Hi")
    assert backend.seen[0].path == path


def test_what_cannot_be_honoured_is_a_clear_400(proxy, backend):
    responses = proxy.client.responses
    attempts = {
        "background": lambda: responses.create(model="m", input="Hi", background=True),
        "conversation": lambda: responses.create(model="m", input="Hi", conversation="conv_1"),
        "Name a model": lambda: responses.compact(model=None, input="Hi"),
        "no events": lambda: responses.retrieve(UNKNOWN, stream=True),
        "hang up": lambda: responses.cancel(UNKNOWN),
        "does not serve GET": lambda: proxy.client.get("/responses", cast_to=object),
    }
    for words, attempt in attempts.items():
        with pytest.raises(openai.BadRequestError, match=words):
            attempt()
    assert backend.seen == []


def test_a_base_url_without_v1_is_told_so(proxy):
    answer = proxy.http.post(proxy.url.replace("/v1", "/responses"), json={"input": "Hi"})
    assert "ends in /v1" in answer.json()["error"]["message"]
