"""A scripted reply, as each model API sends it: whole, or as a stream of events."""

import json
from uuid import uuid4


def _new_id(prefix):
    return f"{prefix}_{uuid4().hex[:24]}"


def anthropic_message(request, reply):
    calls = [
        {"type": "tool_use", "id": _new_id("toolu"), "name": call.tool, "input": call.arguments}
        for call in reply.calls
    ]
    return {
        "type": "message",
        "id": _new_id("msg"),
        "role": "assistant",
        "model": request.body["model"],
        "content": calls or [{"type": "text", "text": reply.text}],
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": {"input_tokens": reply.tokens_used, "output_tokens": 1},
    }


def anthropic_events(request, reply):
    message = anthropic_message(request, reply)
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        if block["type"] == "tool_use":
            empty = block | {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        else:
            empty = block | {"text": ""}
            delta = {"type": "text_delta", "text": block["text"]}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"]}
    yield {"type": "message_delta", "delta": ending, "usage": message["usage"]}
    yield {"type": "message_stop"}


def responses_events(reply):
    response = {"id": _new_id("resp")}
    yield {"type": "response.created", "response": response}
    for item in [_responses_call(call) for call in reply.calls] or [_responses_text(reply.text)]:
        yield {"type": "response.output_item.done", "item": item}
    used = reply.tokens_used
    usage = {"input_tokens": used, "output_tokens": 1, "total_tokens": used + 1}
    yield {"type": "response.completed", "response": response | {"usage": usage}}


def _responses_call(call):
    item = {"call_id": _new_id("call"), "name": call.tool}
    if call.namespace:
        item["namespace"] = call.namespace
    if isinstance(call.arguments, str):
        return item | {"type": "custom_tool_call", "input": call.arguments}
    return item | {"type": "function_call", "arguments": json.dumps(call.arguments)}


def _responses_text(text):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "id": _new_id("msg"), "role": "assistant", "content": content}


def gemini_response(reply):
    calls = [{"functionCall": {"name": call.tool, "args": call.arguments}} for call in reply.calls]
    content = {"role": "model", "parts": calls or [{"text": reply.text}]}
    return {
        "candidates": [{"content": content, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": reply.tokens_used,
            "candidatesTokenCount": 1,
            "totalTokenCount": reply.tokens_used + 1,
        },
    }
