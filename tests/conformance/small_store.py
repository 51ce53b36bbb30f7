"""The five specified commands, written from the specification alone, with a fault to order.

    python small_store.py FAULT continuation put --thread t --key k

Each `FAULT == "..."` plants one. With any other word, the store is right, and with
`unusual` it takes the liberties that the specification leaves.
"""

import json
import os
import sys
import time

FAULT, _, VERB, *FLAGS = sys.argv[1:]
ROOT = os.path.join(os.environ["XDG_STATE_HOME"], "lifeloop", "continuation")
MAX_BYTES = 16 * 2**20
PORTABLE = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
BYTE_ORDER = "little" if FAULT == "little_endian" else "big"
IS_UNUSUAL = sys.argv[1] == "unusual"


def say(value, file=sys.stdout):
    print(json.dumps(value, indent=2 if IS_UNUSUAL else None), file=file)


def refuse(error, **fields):
    if IS_UNUSUAL:
        print("Sorry.", file=sys.stderr)
    say({"error": error, **fields}, sys.stdout if IS_UNUSUAL else sys.stderr)
    sys.exit(0 if FAULT == "errors_exit_0" else 1)


def checked(name):
    allowed = PORTABLE + (":" if FAULT == "takes_colons" else "")
    judged = name.removesuffix("\n") if FAULT == "takes_a_last_newline" else name
    if FAULT == "refuses_inner_dots":
        allowed = allowed.replace(".", "")
    if not (0 < len(name) < 256 or FAULT == "takes_empty_names") or name.startswith("."):
        refuse("invalid_identifier")
    if judged.strip(allowed):
        refuse("invalid_identifier")
    return name


def file_name(name):
    name = checked(name).lower() if FAULT == "folds_case" else checked(name)
    return name[:128] if FAULT == "cuts_names" else name


def folder_of(thread):
    return os.path.join(ROOT, file_name(thread))


def keys_in(folder):
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))
    except FileNotFoundError:
        return []
    except OSError:
        if FAULT == "drop_thread_hides_failure":
            return []
        raise


def read(path):
    """An entry's metadata and blob, or None twice. Raises `ValueError` if it is damaged."""
    try:
        with open(path, "rb") as file:
            content = file.read()
    except FileNotFoundError:
        return None, None
    except OSError:
        if FAULT == "unreadable_is_absent":
            return None, None
        raise
    end = 4 + int.from_bytes(content[:4], BYTE_ORDER)
    stored = json.loads(content[4:end])
    if end > len(content) and FAULT != "trusts_the_length":
        raise ValueError("the entry is cut short")
    if type(stored["written_at_epoch_s"]) is not int and FAULT != "trusts_the_metadata":
        raise ValueError("the time is no number")
    fields = ("client_id", "written_at_epoch_s", "ttl_s")
    return {name: stored[name] for name in fields}, content[end:]


def has_expired(metadata):
    if metadata["ttl_s"] is None or FAULT == "never_expires":
        return False
    if metadata["ttl_s"] == 0 and FAULT == "ttl_0_never_expires":
        return False
    scale = 0.5 if FAULT == "expires_early" else 1.5 if FAULT == "expires_late" else 1
    return time.time() >= metadata["written_at_epoch_s"] + metadata["ttl_s"] * scale


def is_owner(metadata, required):
    owner = metadata["client_id"]
    return (
        owner == required
        or (FAULT == "owner_by_prefix" and owner.startswith(required))
        or (FAULT == "owner_in_any_case" and owner.lower() == required.lower())
        or (FAULT == "unknown_is_anyones" and owner == "unknown")
    )


def replace(path, content):
    folder = os.path.dirname(path)
    os.makedirs(folder, exist_ok=True)
    temporary = f"{folder}/.new" if FAULT == "one_temporary_name" else f"{folder}/.{os.getpid()}"
    if FAULT == "writes_in_place":
        temporary = path
    if FAULT == "temporary_file_elsewhere":
        temporary = os.path.join(os.environ["TMPDIR"], str(os.getpid()))
    if FAULT == "unlinks_first" and os.path.exists(path):
        os.unlink(path)
    with open(temporary, "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    os.replace(temporary, path)


def put(thread, key, client_id="unknown", ttl_s=None):
    path = os.path.join(folder_of(thread), file_name(key))
    blob = sys.stdin.buffer.read()
    if len(blob) > (MAX_BYTES - 1 if FAULT == "limit_is_one_short" else MAX_BYTES):
        refuse("blob_too_large", max_bytes=MAX_BYTES)
    if FAULT == "strips_newlines":
        blob = blob.rstrip(b"\n")
    if FAULT == "changes_line_ends":
        blob = blob.replace(b"\r\n", b"\n")
    if FAULT == "keeps_the_old_ttl" and ttl_s is None and os.path.exists(path):
        ttl_s = read(path)[0]["ttl_s"]
    now = int(time.time() * (1000 if FAULT == "counts_milliseconds" else 1))
    if FAULT == "keeps_the_old_time" and os.path.exists(path):
        now = read(path)[0]["written_at_epoch_s"]
    if FAULT == "keeps_the_old_owner" and client_id == "unknown" and os.path.exists(path):
        client_id = read(path)[0]["client_id"]
    if FAULT == "ttl_wraps" and ttl_s:
        ttl_s = int(ttl_s) % 2**32
    metadata = {
        "schema_version": "lifeloop.continuation.v0.1",
        "client_id": checked(client_id),
        "written_at_epoch_s": now,
        "ttl_s": None if ttl_s is None else int(ttl_s),
    }
    encoded = json.dumps(metadata).encode()
    replace(path, len(encoded).to_bytes(4, BYTE_ORDER) + encoded + blob)
    print(json.dumps({"status": "ok", "written_at_epoch_s": now}))


def get(thread, key, require_client_id=None):
    name = key if FAULT == "get_trusts_its_key" else file_name(key)
    owner = require_client_id and checked(require_client_id)
    metadata, blob = read(os.path.join(folder_of(thread), name))
    if not metadata or (has_expired(metadata) and FAULT != "expired_has_an_owner"):
        refuse("not_found")
    if owner and not is_owner(metadata, owner) and FAULT != "get_ignores_the_owner":
        if FAULT == "refusal_shows_the_blob":
            sys.stdout.buffer.write(blob)
        refuse("client_id_mismatch")
    sys.stdout.buffer.write(blob)
    print(json.dumps(metadata), file=sys.stderr)


def drop(thread, key, require_client_id=None):
    folder = folder_of(thread)
    name = key if FAULT == "drop_trusts_its_key" else file_name(key)
    path = os.path.join(folder, name)
    if FAULT == "empty_guard_is_none":
        require_client_id = require_client_id or None
    is_guarded = require_client_id is not None and checked(require_client_id)
    if is_guarded and FAULT != "drop_ignores_the_owner":
        try:
            metadata, _ = read(path)
        except ValueError:
            if FAULT != "corrupt_passes_the_guard":
                raise
            metadata = None
        if not metadata and FAULT == "guarded_drop_needs_an_entry":
            refuse("not_found")
        if metadata and not is_owner(metadata, require_client_id):
            refuse("client_id_mismatch")
    if FAULT == "drop_leaves_the_expired" and has_expired(read(path)[0]):
        name = None
    for other in keys_in(folder):
        if other == name or (FAULT == "drop_takes_a_prefix" and other.startswith(name)):
            try:
                os.unlink(os.path.join(folder, other))
            except OSError:
                if FAULT != "drop_hides_failure":
                    raise
    print(json.dumps({"status": "ok"}))


def list_keys(thread):
    folder, rows = folder_of(thread), []
    for key in keys_in(folder)[: 1000 if FAULT == "list_stops_early" else None]:
        if FAULT == "list_hides_tmp_keys" and key.endswith(".tmp"):
            continue
        try:
            metadata, _ = read(os.path.join(folder, key))
        except ValueError as error:
            if FAULT != "list_hides_damage":
                say({"key": key, "reason": str(error)}, sys.stderr)
            continue
        if not has_expired(metadata):
            rows.append({"key": key, **metadata})
        elif FAULT == "list_removes_the_expired":
            os.unlink(os.path.join(folder, key))
    print(json.dumps({"thread": thread, "keys": rows}))


def drop_thread(thread):
    count = len(keys_in(folder_of(thread)))
    for other in keys_in(ROOT):
        is_alike = FAULT == "drop_thread_takes_a_prefix" and other.startswith(thread)
        if other == file_name(thread) or is_alike or FAULT == "drop_thread_takes_all":
            for name in keys_in(os.path.join(ROOT, other)):
                path = os.path.join(ROOT, other, name)
                if not (FAULT == "drop_thread_leaves_the_expired" and has_expired(read(path)[0])):
                    os.unlink(path)
    print(json.dumps({"status": "ok", "dropped_count": count}))


COMMANDS = {"put": put, "get": get, "drop": drop, "list": list_keys, "drop-thread": drop_thread}
names = [flag.removeprefix("--").replace("-", "_") for flag in FLAGS[::2]]
given = dict(zip(names, FLAGS[1::2], strict=True))
command = COMMANDS[VERB]
applicable = command.__code__.co_varnames[: command.__code__.co_argcount]  # Others are ignored.
try:
    command(**{name: given[name] for name in applicable if name in given})
except (OSError, ValueError) as error:
    refuse("storage_failure", reason=str(error))
