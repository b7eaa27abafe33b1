"""The cache of compiled code on disk."""

import json
import os
import pickle
import re
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest

import braze
from artifact_support import assert_network_outputs, assert_same_bits, feed, network, weights
from shell_support import BRAZE, braze_command, with_gpus

MISS, HIT = (1, 0), (0, 1)
RUN = ("run", "net.onnx", "--inputs", "in.npz")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BRAZE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("BRAZE_CACHE_MIB")
    Path("net.onnx").write_bytes(network())
    np.savez("in.npz", **feed())
    return tmp_path / "cache"


def counts(report):
    return report["compilations"], report["cache_hits"]


def use(arrays=None, **options):
    session = braze.Session(network(arrays), **{"cache": True} | options)
    assert_network_outputs(session.run(None, feed()), feed(), arrays)
    return counts(session.report())


def use_command(*flags, **options):
    braze_command(*RUN, "--output", "out.npz", "--report", "ran.json", *flags, **options)
    assert_network_outputs(list(np.load("out.npz").values()), feed())
    return counts(json.loads(Path("ran.json").read_text()))


def test_a_hit_gives_the_same_bits_and_report(cache):
    first, second = (braze.Session("net.onnx", fallback=False) for _ in range(2))
    assert_same_bits(second.run(None, feed(5)), first.run(None, feed(5)))
    assert counts(first.report()) == MISS
    assert second.report() == first.report() | {"compilations": 0, "cache_hits": 1}
    assert use_command("--threads", 1) == HIT
    (entry,) = cache.iterdir()
    assert entry.stat().st_size < weights()["large"].nbytes / 2
    assert (cache.stat().st_mode & 0o777, entry.stat().st_mode & 0o777) == (0o700, 0o600)


def test_a_model_in_memory_is_cached_only_on_request(cache):
    session = braze.Session(network())
    session.run(["hidden"], feed())
    pickle.loads(pickle.dumps(session))
    braze.compile(network(), "net.brz")
    assert not cache.exists()
    assert [use(), use(), use(cache=None)] == [MISS, HIT, MISS]


@pytest.mark.parametrize("name", ["large", "small"])
def test_one_changed_weight_is_a_miss(name):
    changed = weights()
    changed[name][40, 200] += 100
    assert [use(), use(changed), use(), use(changed)] == [MISS, MISS, HIT, HIT]


def test_the_key_covers_options_and_gpus():
    assert use() == MISS
    assert [use(dims={"batch": 3}), use(allow_tf32=True), use(device="cpu")] == [MISS] * 3
    uses = [use_command("--device", "cuda", env=with_gpus(gpus)) for gpus in ("80", "90", "80")]
    assert uses == [MISS, MISS, HIT]
    assert "cuda:0" in Path("ran.json").read_text()


def test_a_hit_repeats_the_warnings_of_compiling():
    for expected in (MISS, HIT):
        with pytest.warns(braze.BrazeWarning, match="cuda was asked for"):
            assert use(device="cuda") == expected
    with pytest.raises(braze.InvalidError, match="placement is strict"):
        use(device="cuda", strict_placement=True)


@pytest.mark.filterwarnings("ignore:.*injected fault")
@pytest.mark.parametrize(
    "options", [{"cache": False}, {"dump_dir": "dumps"}, {"inject_fault": "compile:0"}]
)
def test_some_sessions_pass_the_cache_by(options, cache):
    assert use(**options) == MISS
    assert not cache.exists()
    assert [use(), use(**options), use_command("--no-cache")] == [MISS] * 3


@pytest.mark.parametrize(
    "damage",
    [
        lambda contents: b"",
        lambda contents: contents[:-1],
        lambda contents: contents[:300] + bytes([contents[300] ^ 1]) + contents[301:],
    ],
)
def test_a_damaged_entry_costs_one_compile(damage, cache):
    use()
    (entry,) = cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [use(), use()] == [MISS, HIT]


def test_an_entry_under_another_name_is_not_used(cache):
    use()
    (first,) = cache.iterdir()
    use(weights(1))
    (second,) = set(cache.iterdir()) - {first}
    second.replace(first)
    assert use() == MISS


def test_a_disk_that_takes_nothing_costs_only_a_compile(cache, monkeypatch):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9999, 9999))

    assert [use_command(preexec_fn=limit_files) for _ in range(2)] == [MISS, MISS]
    assert list(cache.iterdir()) == []
    monkeypatch.setenv("BRAZE_CACHE_DIR", "net.onnx/cache")
    assert [use(), use()] == [MISS, MISS]


def test_what_others_may_write_is_refused(cache):
    use()
    (entry,) = cache.iterdir()
    entry.chmod(0o666)
    assert [use(), use()] == [MISS, HIT]
    cache.chmod(0o777)
    with pytest.warns(braze.BrazeWarning, match="cache is off: others may write"):
        assert use() == MISS
    assert re.search("cache +off: others may write", braze_command("doctor").stdout)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_the_folder_of_another_user_is_refused(cache):
    use()
    os.chown(cache, 12345, -1)
    with pytest.warns(braze.BrazeWarning, match="belongs to another user"):
        assert use() == MISS


def test_the_entries_used_longest_ago_go_first(cache, monkeypatch):
    monkeypatch.setenv("BRAZE_CACHE_MIB", "1")
    use()
    leftover, foreign = cache / ".1-a.braze-partial", cache / "notes.txt"
    leftover.write_bytes(b"\x89BRZ")
    foreign.touch()
    for seed in range(1, 16):
        assert [use(weights(seed)), use()] == [MISS, HIT]
    assert sum(entry.stat().st_size for entry in cache.iterdir()) <= 2**20
    assert [use(weights(15)), use(weights(1))] == [HIT, MISS]
    assert (leftover.exists(), foreign.exists()) == (False, True)


def test_processes_that_race_or_are_killed_do_no_harm(cache):
    processes = [subprocess.Popen([BRAZE, *RUN], stdout=subprocess.DEVNULL) for _ in range(6)]
    while not (cache.exists() and any(cache.iterdir())):
        assert processes[-1].poll() is None or any(cache.iterdir())
    for process in processes[:3]:
        process.kill()
    assert [process.wait() for process in processes][3:] == [0] * 3
    assert use_command() == HIT


def test_the_default_folder_follows_xdg(tmp_path, monkeypatch):
    monkeypatch.delenv("BRAZE_CACHE_DIR")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for xdg, folder in {"relative": "home/.cache/braze", tmp_path / "xdg": "xdg/braze"}.items():
        monkeypatch.setenv("XDG_CACHE_HOME", str(xdg))
        assert use() == MISS
        assert f"{tmp_path / folder}, 1 entry, " in braze_command("doctor").stdout
