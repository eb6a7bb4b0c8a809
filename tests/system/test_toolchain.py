"""Setting Stan up, with a stand-in for CmdStan. The engines' tests use the real one."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import platformdirs
import pytest

from metadid_core import StanUnavailable, paths
from metadid_core.engines import toolchain
from tests.system import stand_ins
from tests.system.stand_ins import WINDOWS, environment, lines, until


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("METADID_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("CMDSTAN", raising=False)
    monkeypatch.delenv("METADID_DOWNLOAD_STAN", raising=False)
    monkeypatch.setattr(toolchain, "download", stand_ins.download)
    monkeypatch.setattr(toolchain, "_background", toolchain._BackgroundSetup())
    return tmp_path / "cache"


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "bundle", lambda: tmp_path)
    (tmp_path / "stan" / "functions").mkdir(parents=True)
    (tmp_path / "stan" / "metadid.stan").write_text("model {}")
    return tmp_path / "stan"


def home(cache):
    return cache / f"cmdstan-{toolchain.CMDSTAN_VERSION}" / stand_ins.CMDSTAN


def compilations(cache):
    return lines(home(cache) / "compiled.log")


def test_downloads_and_compiles_once_with_optimisation(cache):
    assert toolchain.executable() == toolchain.executable()
    assert toolchain.executable().is_relative_to(cache)
    assert [flags.split()[0] for flags in compilations(cache)] == ["--O1"]
    assert toolchain.status() == toolchain.Status("ready", "Stan is ready.")
    assert not (cache / "scratch").exists()


def test_editing_an_included_file_compiles_again_and_old_builds_go(cache, source, monkeypatch):
    monkeypatch.setattr(toolchain, "BUILDS_KEPT", 2)
    programs = []
    for version in "abc":
        (source / "functions" / "part.stan").write_text(version)
        toolchain._sources.cache_clear()  # as at a new launch
        programs.append(toolchain.executable())
    assert [program.exists() for program in programs] == [False, True, True]


def test_an_existing_cmdstan_is_used_instead(cache, tmp_path, monkeypatch):
    stand_ins.make_cmdstan(tmp_path / "mine")
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "mine"))
    monkeypatch.setenv("METADID_DOWNLOAD_STAN", "0")
    assert toolchain.executable().is_file()
    assert len(lines(tmp_path / "mine" / "compiled.log")) == 1
    assert not home(cache).exists()


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("METADID_DOWNLOAD_STAN", "0", "turned off"),
        ("CMDSTAN", "nowhere", "does not point to a CmdStan"),
        ("METADID_CACHE", "my cache", "spaces"),
    ],
)
def test_a_setting_that_rules_stan_out_is_named(name, value, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(name, value)
    toolchain.prepare_in_background()
    assert toolchain.status().state == "unavailable"
    assert message in toolchain.status().message
    with pytest.raises(StanUnavailable, match=message):
        toolchain.executable()
    assert not list(tmp_path.iterdir())


def test_background_set_up_says_that_it_is_under_way(cache, monkeypatch):
    monkeypatch.setattr(toolchain, "download", stand_ins.download_until_released)
    toolchain.prepare_in_background()
    assert toolchain.status().state == "installing"
    until(home(cache).exists)
    assert "being set up" in toolchain.status().message
    (cache / "release").touch()
    until(lambda: toolchain.status().state != "installing")
    assert toolchain.status().state == "ready"


def test_no_network_is_reported_and_tried_again_later(cache, monkeypatch):
    monkeypatch.setattr(toolchain, "download", stand_ins.download_without_network)
    toolchain.prepare_in_background()
    # Asking for the status opens CmdStan's files, and under Wine that can keep their folder from being removed.
    until(lambda: not toolchain._background.running)
    assert toolchain.status().state == "unavailable"
    assert "internet connection" in toolchain.status().message
    assert not home(cache).exists()

    monkeypatch.setattr(toolchain, "download", stand_ins.download)
    toolchain.prepare_in_background()
    assert toolchain.status().state == "unavailable", "tried again at once"
    monkeypatch.setattr(toolchain._background, "_retry_at", 0)
    toolchain.prepare_in_background()
    until(lambda: toolchain.status().state == "ready")


def test_an_install_killed_halfway_is_mended(cache):
    script = (
        "from metadid_core.engines import toolchain; from tests.system import stand_ins;"
        "toolchain.download = stand_ins.download_until_released; toolchain.executable()"
    )
    with subprocess.Popen([sys.executable, "-c", script], env=environment()) as installer:
        until((home(cache) / "library").exists)
        installer.kill()
    assert (home(cache) / "makefile").exists()
    assert toolchain.status().state == "unavailable"
    assert toolchain.executable().is_file()


def test_simultaneous_launches_compile_once(tmp_path):
    stand_ins.make_cmdstan(tmp_path / "mine")
    command = [sys.executable, "-c", "from metadid_core.engines import toolchain; toolchain.executable()"]
    launches = [subprocess.Popen(command, env=environment(CMDSTAN=str(tmp_path / "mine"))) for _ in range(3)]
    assert [launch.wait() for launch in launches] == [0, 0, 0]
    assert len(lines(tmp_path / "mine" / "compiled.log")) == 1


def test_a_damaged_program_or_cmdstan_is_replaced(cache):
    toolchain.executable().write_bytes(b"")
    assert toolchain.executable().read_bytes()
    assert len(compilations(cache)) == 2

    toolchain.executable().unlink()
    (home(cache) / "library").unlink()
    toolchain.executable()
    assert (home(cache) / "library").exists()


def test_a_compilation_that_keeps_failing_downloads_again_only_once(cache, source):
    toolchain.executable()
    (source / "metadid.stan").write_text("broken")
    toolchain._sources.cache_clear()
    for _ in range(3):
        with pytest.raises(StanUnavailable, match="could not be compiled"):
            toolchain.executable()
    assert len(compilations(cache)) == 3, "the log is that of the second download"


def test_a_failed_compilation_prints_the_compilers_report_and_guesses_no_cause(cache, source, caplog):
    (source / "metadid.stan").write_text("broken")
    with pytest.raises(StanUnavailable, match="could not be compiled") as caught:
        toolchain.executable()
    assert str(cache) not in str(caught.value)
    assert "memory" not in str(caught.value) and "metadid setup" not in str(caught.value)
    assert "The source is broken." in caplog.text


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_full_or_read_only_cache_is_reported_and_mended(code, monkeypatch):
    def refuse(*_, **__):
        raise OSError(code, os.strerror(code))

    with monkeypatch.context() as disk:
        disk.setattr(Path, "mkdir", refuse)
        with pytest.raises(StanUnavailable, match=os.strerror(code).lower()):
            toolchain.executable()
    program = toolchain.executable()
    monkeypatch.setattr(Path, "mkdir", refuse)
    assert toolchain.executable() == program, "a finished build needs no writing"


@pytest.mark.parametrize(("user", "moved"), [("first last", True), ("Zoë", WINDOWS), ("zoe", False)])
def test_a_home_folder_that_the_compiler_cannot_use_gets_a_private_cache_elsewhere(
    user, moved, tmp_path, monkeypatch
):
    monkeypatch.delenv("METADID_CACHE")
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *_, **__: tmp_path / user / "cache")
    monkeypatch.setenv("PROGRAMDATA", str(tmp_path))
    assert paths.cache().parent == (tmp_path if moved else tmp_path / user)
    if moved and not WINDOWS:
        assert paths.cache().stat().st_mode & 0o777 == 0o700
        monkeypatch.setattr(os, "getuid", lambda: 12345)
        assert "cannot be used" in toolchain.status().message


def test_a_mac_without_apples_tools_is_told_before_anything_is_downloaded(cache, monkeypatch):
    commands = []

    def fail(command, **_):
        commands.append(command)
        return subprocess.CompletedProcess(command, 2)

    with monkeypatch.context() as mac:
        mac.setattr(sys, "platform", "darwin")
        mac.setattr(subprocess, "run", fail)
        with pytest.raises(StanUnavailable, match="xcode-select --install"):
            toolchain.executable()
        assert commands == [["xcode-select", "-p"]]
        assert not cache.exists()

        mac.setattr(subprocess, "run", lambda command, **_: subprocess.CompletedProcess(command, 0))
        toolchain._require_apples_tools()  # which no longer raises, once they are installed


@pytest.mark.parametrize("windows", sorted({WINDOWS, True}))
def test_the_compilers_script_holds_the_users_path_once(windows, tmp_path, monkeypatch):
    (tmp_path / "conda-meta").mkdir()
    monkeypatch.setattr(toolchain, "WINDOWS", windows)
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path / "users-own"), os.environ["PATH"]]))
    script = toolchain._activation(tmp_path / "bin" / "cmdstan")
    assert script.count("users-own") == 1
    assert "%PATH%" not in script.upper() and "${PATH}" not in script


@pytest.mark.skipif(not WINDOWS, reason="only Windows finds libraries on PATH")
def test_stans_libraries_come_before_anacondas_and_cmdstanpy_accepts_the_program(cache, monkeypatch):
    import cmdstanpy

    libraries = str(home(cache).parent)
    monkeypatch.setenv("PATH", os.pathsep.join(["C:\\anaconda", os.environ["PATH"], libraries]))
    monkeypatch.delenv("STAN_TBB", raising=False)
    assert toolchain.executable() == toolchain.executable()
    folders = os.environ["PATH"].split(os.pathsep)
    assert folders.count(libraries) == 1
    assert folders.index(libraries) < folders.index("C:\\anaconda")
    assert cmdstanpy.CmdStanModel(exe_file=toolchain.executable()).name == "metadid"
