import io
import json
import tarfile
from pathlib import Path
from threading import Event

import pytest

from lifeloop.core.upkeep_contract import Member
from lifeloop.upkeep.archive import write_archive
from support.doors import Local, cli, together
from support.faults import injecting
from support.terminal import on_terminal


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def elsewhere(tmp_path):
    return Local(state_dir=tmp_path / "elsewhere")


@pytest.fixture
def backup(local):
    local.put("k", b"one", client_id="me", ttl_s=99)
    local.put("k" * 255, bytes(3_000_000), "t" * 255)
    return Path(local.call("export", path="backup.tar")["path"])


def test_a_restored_folder_is_the_same_byte_for_byte(backup, elsewhere, state, tmp_path):
    elsewhere.now += 50
    assert elsewhere.call("import", path=backup) == {"imported": 2, "unchanged": 0, "skipped": 0}
    assert files(tmp_path / "elsewhere") == files(state)
    assert elsewhere.call("import", path=backup)["unchanged"] == 2


def test_chosen_threads_alone(backup, local):
    assert local.call("export", path="t.tar", threads=["t"])["exported"] == {"continuation": 1}
    assert local.refusal("export", path="u.tar", threads=["typo"])["error"] == "not_found"
    assert local.refusal("export", path=backup)["error"] == "already_exists"
    assert sorted(path.name for path in backup.parent.iterdir()) == [".git", "backup.tar", "t.tar"]


def test_a_conflict_is_refused_whole_unless_told(backup, elsewhere):
    elsewhere.put("k" * 255, b"theirs", "t" * 255)
    assert elsewhere.refusal("import", path=backup)["conflict_count"] == 1
    assert elsewhere.get("k") is None
    assert elsewhere.call("import", path=backup, on_conflict="skip")["skipped"] == 1
    assert elsewhere.get("k" * 255, "t" * 255) == b"theirs"
    elsewhere.call("import", path=backup, on_conflict="overwrite")
    assert elsewhere.get("k" * 255, "t" * 255) == bytes(3_000_000)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: data[:1024],
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b"}one", b"}two"),
        lambda data: data.replace(b"export.v1", b"export.v9"),
        lambda data: b"",
    ],
    ids=["cut between members", "cut inside one", "edited", "newer", "empty"],
)
def test_a_spoiled_archive_writes_nothing(backup, elsewhere, tmp_path, spoil):
    backup.write_bytes(spoil(backup.read_bytes()))
    assert elsewhere.refusal("import", path=backup)["error"] == "invalid_archive"
    assert not (tmp_path / "elsewhere").exists()


@pytest.mark.parametrize(
    "name", ["../out", "/out", "continuation/../../out", "continuation/t/a/b", "continuation/t/.k"]
)
def test_a_path_that_leaves_its_place_is_refused(backup, elsewhere, state, tmp_path, name):
    entry = (state / "continuation/t/k").read_bytes()
    members = [Member(each, len(entry), io.BytesIO(entry)) for each in ("continuation/t/k", name)]
    with backup.open("wb") as file:
        write_archive(file, members, 0)
    assert elsewhere.refusal("import", path=backup)["error"] == "invalid_archive"
    assert not (tmp_path / "elsewhere").exists()


def test_a_link_in_an_archive_is_refused(elsewhere):
    link = tarfile.TarInfo("continuation/t")
    link.type, link.linkname = tarfile.SYMTYPE, "elsewhere"
    with tarfile.open("link.tar", "w") as archive:
        archive.addfile(link)
    assert "not a plain file" in elsewhere.refusal("import", path="link.tar")["reason"]


def test_an_export_beside_a_busy_sidecar_holds_whole_entries(local, elsewhere, sidecar):
    sidecar.put("k", b"\0")
    finished = Event()

    def write():
        while not finished.is_set():
            for byte in b"ab":
                sidecar.put("k", bytes([byte]) * 20_000 * byte)

    def back_up():
        try:
            for _ in range(15):
                assert local.call("export", path="b.tar", overwrite=True)["problems"] == []
                elsewhere.call("import", path="b.tar", on_conflict="overwrite")
                blob = elsewhere.get("k")
                assert blob == blob[:1] * max(1, 20_000 * blob[0])
        finally:
            finished.set()

    together(write, back_up)


def test_check_names_damage_and_its_cure_and_changes_nothing(local, state):
    local.put("good", b"v")
    (state / "continuation/t/bad").write_bytes(b"?")
    before = files(state)
    done = cli("check")
    (problem,) = json.loads(done.stdout)["problems"]
    assert (done.returncode, problem["where"]) == (1, f"{state}/continuation/t/bad")
    assert files(state) == before
    partial = cli("export", "--path", "b.tar")
    assert (partial.returncode, json.loads(partial.stdout)["problems"]) == (1, [problem])
    cli("repair")
    assert cli("check").returncode == 0


def test_a_long_job_shows_progress_on_a_terminal(local):
    for number in range(5):
        local.put(f"k{number}", b"")
    slowly = injecting("pread64", "delay_enter=100ms")
    assert "\x1b[KChecked: " in on_terminal("check", prefix=slowly)


@pytest.mark.parametrize("count", [99, 100, 201])
def test_an_archive_of_many_members_with_long_names_is_read_whole(local, tmp_path, count):
    for number in range(count):
        local.put(f"{number:0200}", bytes(number))
    local.call("export", path="many.tar")
    assert Local(state_dir=tmp_path / "other").call("import", path="many.tar")["imported"] == count


def test_an_export_clears_the_draft_that_a_killed_one_left(local, project):
    (project / ".lifeloop-tmp-0123").write_text("half a backup")
    local.call("export", path="backup.tar")
    assert list(project.glob(".lifeloop-tmp-*")) == []
