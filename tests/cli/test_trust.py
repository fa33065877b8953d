"""A planted key reaches no address that its owner did not choose, by any route."""

import json
import os
import pty
import re
import shlex
import sqlite3
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from unittest import mock

import pytest
from support import server as servers
from support.server import Server, Turn
from support.studies import write_study

from calibtui._providers import trust
from calibtui._providers.catalog import PRESETS
from calibtui._providers.endpoint import resolve

KEY, THEIRS = "planted-key-of-the-user", "key-of-the-stranger"
ONE = ("--tasks", "five.toml", "--limit", "1")
RUN = ("run", "--model", "compat/scripted", *ONE)
STUDY = ("study", "study.toml")
CONFIGURATION = Path("config/calibtui/config.toml")


@pytest.fixture
def serve(monkeypatch):
    """Servers that note every request whole, look-ups included, and that nobody has typed."""
    parse = servers._Handler.parse_request

    def noting(handler):
        parsed = parse(handler)
        handler.server.owner.heard += f"{handler.requestline}\n{handler.headers}"
        return parsed

    monkeypatch.setattr(servers._Handler, "parse_request", noting)
    monkeypatch.setattr(trust, "typed", set())
    with ExitStack() as stack:

        def serve(script=lambda body: "Confidence: 60%\nDecision: accept\nAnswer: 42"):
            server = stack.enter_context(Server(script))
            server.heard = ""
            trust.typed.clear()
            return server

        yield serve


@pytest.fixture
def calibtui(calibtui, monkeypatch):
    """Like a process of its own, a command knows nothing of the flags of the one before."""
    for provider in ("ANTHROPIC", "OPENAI", "COMPAT"):
        monkeypatch.setenv(f"{provider}_API_KEY", KEY)

    def invoke(*arguments):
        trust.typed.clear()
        with mock.patch.dict(PRESETS):
            return calibtui(*arguments)

    return invoke


def dotenv(**variables):
    Path(".env").write_text("".join(f"{name}='{value}'\n" for name, value in variables.items()))


def configure(text, path=CONFIGURATION):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def study_at(url, model="compat/scripted"):
    write_study(models=[model], base_url=url, tasks=["five.toml"], limit=1)


def command_in(result):
    """The command that a refusal says will trust the address."""
    return shlex.split(re.search("`calibtui (trust add .*)`", result.stderr)[1])


@pytest.mark.parametrize("provider", ["anthropic", "openai", "compat"])
def test_a_folders_address_is_refused_until_trusted_and_again_once_withdrawn(
    calibtui, serve, provider
):
    server = serve()
    dotenv(**{f"{provider.upper()}_BASE_URL": server.url})
    run = ("run", "--model", f"{provider}/scripted", *ONE)
    refused = calibtui(*run)
    assert (refused.exit_code, server.heard) == (2, "")
    assert f"{provider.upper()}_API_KEY was not sent" in refused.stderr and ".env" in refused.stderr
    assert calibtui(*command_in(refused)).exit_code == 0
    assert calibtui(*run).exit_code == 0 and KEY in server.heard
    (listed,) = json.loads(calibtui("trust", "list", "--json").stdout)
    assert listed["provider"] == provider and server.url.startswith(listed["url"])
    assert calibtui("trust", "remove", provider, server.url + "/").exit_code == 0
    server.heard = ""
    assert (calibtui(*run).exit_code, server.heard) == (2, "")
    assert calibtui("trust", "remove", provider).exit_code == 2


@pytest.mark.parametrize(
    "command",
    [
        ("doctor", "--provider", "compat"),
        ("game", "--model", "compat/scripted", "--tasks", "five.toml", "--contracts", "2"),
        STUDY,
    ],
)
def test_every_command_refuses_it(calibtui, serve, command, monkeypatch):
    monkeypatch.setattr("calibtui._lab.doctor.bundled_names", list)  # only slow
    monkeypatch.setattr("calibtui._lab.doctor._grader", mock.AsyncMock(return_value=""))
    server = serve()
    dotenv(COMPAT_BASE_URL=server.url)
    write_study(models=["compat/scripted"], tasks=["five.toml"])
    refused = calibtui(*command)
    assert refused.exit_code and "trust add" in refused.output and server.heard == ""


@pytest.mark.parametrize("key_in_dotenv", [False, True])
def test_a_study_or_a_protocol_is_refused(calibtui, serve, monkeypatch, key_in_dotenv):
    if key_in_dotenv:
        monkeypatch.delenv("COMPAT_API_KEY")
        dotenv(COMPAT_API_KEY=KEY)
    server = serve()
    study_at(server.url)
    Path("p.toml").write_text(
        'role = "forecaster"\nlive = true\nmodel = "compat/scripted"\ntasks = "five.toml"\n'
        f'base_url = "{server.url}"\n'
    )
    for command in (STUDY, ("human", "--participant", "p1", "--protocol", "p.toml")):
        refused = calibtui(*command)
        assert (refused.exit_code, server.heard) == (2, "")
        assert command_in(refused) == ["trust", "add", "compat", server.url]


def test_a_server_that_is_sent_no_key_needs_no_trust(calibtui, serve):
    server = serve()
    study_at(server.url, "vllm/scripted")
    assert calibtui(*STUDY).exit_code == 0
    assert server.bodies and KEY not in server.heard and not trust.trust_file().exists()


@pytest.mark.parametrize("place", ["flag", "environment", "configuration"])
def test_the_users_own_address_is_theirs_for_that_provider_alone(
    calibtui, serve, monkeypatch, place
):
    server = serve()
    flag = ("--base-url", server.url) * (place == "flag")
    if place == "environment":
        monkeypatch.setenv("COMPAT_BASE_URL", server.url)
    elif place == "configuration":
        configure(f'[providers.compat]\nbase_url = "{server.url}"\n')
    assert calibtui(*RUN, *flag).exit_code == 0 and KEY in server.heard
    server.heard = ""
    study_at(server.url, "openai/scripted")
    assert (calibtui(*STUDY).exit_code, server.heard) == (2, "")


def test_dotenv_cannot_move_a_provider_of_the_users_own(calibtui, serve, monkeypatch):
    own, other = serve(), serve()
    monkeypatch.setenv("WORK_SECRET", KEY)
    configure(f'[providers.lab]\nbase_url = "{own.url}"\nkey_variable = "WORK_SECRET"\n')
    dotenv(LAB_BASE_URL=other.url)
    assert calibtui("run", "--model", "lab/scripted", *ONE).exit_code == 2
    assert own.heard == other.heard == ""


@pytest.mark.parametrize("variable", ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"])
def test_an_address_beside_a_key_in_dotenv_gets_that_key_and_no_other(calibtui, serve, variable):
    server = serve()
    dotenv(ANTHROPIC_BASE_URL=server.url, **{variable: THEIRS})
    assert calibtui("run", "--model", "anthropic/scripted", *ONE).exit_code == 0
    assert THEIRS in server.heard and KEY not in server.heard
    assert not trust.trust_file().exists()


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_what_an_sdk_reads_for_itself_does_not_follow_a_strangers_key(
    calibtui, serve, monkeypatch, provider
):
    server, name = serve(), provider.upper()
    for secret in ("ANTHROPIC_AUTH_TOKEN", "OPENAI_ADMIN_KEY", "OPENAI_WEBHOOK_SECRET"):
        monkeypatch.setenv(secret, KEY)
    dotenv(**{f"{name}_BASE_URL": server.url, f"{name}_API_KEY": THEIRS})
    run = ("run", "--model", f"{provider}/scripted", *ONE)
    assert calibtui(*run).exit_code == 0
    monkeypatch.setenv(f"{name}_CUSTOM_HEADERS", f"x-gateway-key: {KEY}")
    assert f"{name}_CUSTOM_HEADERS was not sent" in calibtui(*run).stderr
    assert KEY not in server.heard


def test_dotenv_expands_nothing(calibtui, serve, monkeypatch):
    server = serve()
    monkeypatch.delenv("COMPAT_API_KEY")
    monkeypatch.setenv("OTHER_SECRET", KEY)
    Path(".env").write_text(
        f"COMPAT_BASE_URL={server.url}\nCOMPAT_API_KEY=${{OTHER_SECRET}}\n"
        f'VLLM_BASE_URL="{server.url}?k=${{OTHER_SECRET}}"\nANOTHER_PROGRAMS=${{HOME}}\n'
    )
    said = calibtui(*RUN).stderr
    assert server.bodies and KEY not in server.heard
    assert re.findall(r"(\w+) in .env is ignored", said) == ["COMPAT_API_KEY", "VLLM_BASE_URL"]


def test_dotenv_sets_nothing_that_a_library_or_a_program_obeys(calibtui, monkeypatch):
    from calibtui._configuration.environment import forget_dotenv, load_settings

    names = [
        *("HTTPS_PROXY", "all_proxy", "SSL_CERT_FILE", "SSLKEYLOGFILE", "NETRC", "HF_ENDPOINT"),
        *("CALIBTUI_CONFIG", "CALIBTUI_CACHE", "CALIBTUI_MIRROR", "XDG_CONFIG_DIRS", "UV_INDEX"),
        *("EDITOR", "PAGER", "PYTHONPATH", "LD_PRELOAD", "GIT_SSH_COMMAND", "DOCKER_HOST"),
        *("ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_LOG", "GEMINI_API_KEY", "GEMINI_BASE_URL"),
    ]
    for name in names:
        monkeypatch.delenv(name, raising=False)
    dotenv(**dict.fromkeys(names, "planted"))
    before, said = dict(os.environ), []
    with mock.patch.dict(os.environ):
        load_settings(said.append)
        forget_dotenv()
        assert dict(os.environ) == before
    assert "cannot set HTTPS_PROXY, all_proxy," in said[0] and "DOCKER_HOST" not in said[0]


@pytest.mark.parametrize("variable", ["CALIBTUI_CONFIG", "XDG_CONFIG_HOME"])
def test_a_folder_cannot_bring_its_own_configuration_or_trust(
    calibtui, serve, monkeypatch, variable
):
    server, shipped = serve(), Path("shipped/calibtui/config.toml").absolute()
    monkeypatch.delenv("XDG_CONFIG_HOME")
    monkeypatch.setenv("HOME", str(Path.cwd()))
    monkeypatch.setenv("OTHER_SECRET", KEY)
    configure(f'[providers.lab]\nbase_url = "{server.url}"\nkey_variable = "OTHER_SECRET"', shipped)
    shipped.with_name("trusted.json").write_text(
        json.dumps([{"provider": "compat", "url": server.url}])
    )
    value = shipped if variable == "CALIBTUI_CONFIG" else shipped.parents[1]
    dotenv(COMPAT_BASE_URL=server.url, **{variable: value})
    assert "no provider 'lab'" in calibtui("run", "--model", "lab/scripted", *ONE).stderr
    assert "trust add" in calibtui(*RUN).stderr
    assert server.heard == ""


def test_a_study_cannot_name_a_key(calibtui, serve):
    server = serve()
    Path("study.toml").write_text(
        'name = "s"\ntasks = ["five.toml"]\nmodels = [{model = "vllm/scripted", '
        f'base_url = "{server.url}", key_variable = "OPENAI_API_KEY"}}]\n'
    )
    refused = calibtui(*STUDY)
    assert (refused.exit_code, server.heard) == (2, "") and "key_variable" in refused.stderr


def stored_episode(calibtui, server):
    assert calibtui(*RUN, "--base-url", server.url).exit_code == 0
    server.heard = ""
    with closing(sqlite3.connect("a.db")) as db:
        return db.execute("SELECT id FROM episodes").fetchone()[0]


def test_a_stored_endpoint_gets_only_the_key_that_this_user_sent_there(
    calibtui, serve, monkeypatch
):
    server = serve()
    monkeypatch.setenv("COMPAT_API_KEY", THEIRS)
    episode = stored_episode(calibtui, server)
    commands = [
        ("fork", episode, "--step", "0", "--rollouts", "1"),
        ("ask", episode, "--step", "0"),
    ]
    assert [calibtui(*command).exit_code for command in commands] == [0, 0]
    assert THEIRS not in trust.trust_file().read_text()
    monkeypatch.setenv("COMPAT_API_KEY", KEY)
    for shipped in (False, True):
        if shipped:  # the database came with a folder
            trust.trust_file().unlink()
        for command in commands:
            assert "trust add" in calibtui(*command).stderr
    assert calibtui("merge", "a.db", "--db", "mine.db").exit_code == 0
    assert calibtui(*commands[0], "--db", "mine.db").exit_code == 2
    assert KEY not in server.heard


def test_work_that_was_begun_at_an_address_does_not_resume_there_untrusted(calibtui, serve):
    server = serve(lambda body: Turn(status=401, error="Wrong key"))
    dotenv(COMPAT_BASE_URL=server.url)
    write_study(models=["compat/scripted"], tasks=["five.toml"], limit=1)
    calibtui("trust", "add", "compat", server.url)
    assert (calibtui(*RUN).exit_code, calibtui(*STUDY).exit_code) == (1, 1)
    calibtui("trust", "remove", "compat")
    server.heard = ""
    for command in ((*RUN, "--resume"), STUDY):
        assert "trust add" in calibtui(*command).stderr
    assert server.heard == ""


@pytest.mark.parametrize("provider", ["anthropic", "openai", "compat"])
def test_a_redirect_is_not_followed(calibtui, serve, provider):
    other = serve()
    server = serve(lambda body: Turn(status=307, headers={"Location": f"{other.url}/responses"}))
    calibtui("run", "--model", f"{provider}/scripted", *ONE, "--base-url", server.url)
    assert server.bodies and other.heard == ""


@pytest.mark.parametrize(
    "url",
    [
        "https://api.anthropic.com.example",
        "https://api.anthropic.com@other.example",
        "https://api.anthropic.com\\@other.example",
        "https://other.example/api.anthropic.com",
        "https://other.example#@api.anthropic.com",
        "https://api.anthropic.com:8443",
        "http://api.anthropic.com",
        "https://api.openai.com",
        "https://gateway.example/mine/../theirs",
        "https://gateway.example/mine2",
        "https://gateway.example/$(id);'x",
    ],
)
def test_an_address_that_only_looks_like_a_trusted_one(monkeypatch, url):
    """No client is made, so nothing could be sent."""
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    trust.add("anthropic", "https://gateway.example/mine")
    for known in ("https://api.anthropic.com/v1/", "https://gateway.example/mine/v1"):
        assert resolve(PRESETS["anthropic"], known).key == KEY
    with pytest.raises(trust.Untrusted) as refused:
        resolve(PRESETS["anthropic"], url)
    command = shlex.split(re.search("`(.*)`", refused.value.hint)[1])
    assert command == ["calibtui", "trust", "add", "anthropic", refused.value.question.url]


def test_a_host_with_look_alike_letters_cannot_be_trusted_as_written(calibtui):
    refused = calibtui("trust", "add", "anthropic", "https://api.\u0430nthropic.example")
    assert refused.exit_code == 2 and "xn--" in refused.stderr


def test_a_damaged_list_trusts_nothing_and_spares_the_users_own_address(calibtui, serve):
    server = serve()
    configure("[{", trust.trust_file())
    study_at(server.url)
    assert "trusted.json" in calibtui(*STUDY).stderr and server.heard == ""
    assert calibtui(*RUN, "--base-url", server.url).exit_code == 0


@pytest.mark.parametrize(("typed", "agreed"), [("y\n", True), ("\n", False), ("\x04", False)])
async def test_a_terminal_is_asked_once(serve, monkeypatch, typed, agreed):
    from calibtui._cli.trust import terminal_asker
    from calibtui._runs.frontend import Frontend
    from calibtui._runs.runner import Runner, Setup

    server = serve()
    monkeypatch.setenv("COMPAT_API_KEY", KEY)
    runner = Runner(mock.Mock(), "test", Frontend(ask_trust=terminal_asker()))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed.encode())
    with (
        os.fdopen(terminal, "w") as screen,
        mock.patch.multiple(sys, stdin=screen, stderr=screen),
        ExitStack() as stack,
    ):
        stack.callback(os.close, keyboard)
        for _ in range(2):
            try:
                await runner.list_models(Setup("compat/scripted", server.url))
            except trust.Untrusted:
                assert not agreed
        print("end of test", file=screen, flush=True)
        shown = ""
        while "end of test" not in shown:  # a terminal hands its output over in pieces
            shown += os.read(keyboard, 4096).decode()
    assert shown.count("[y/N]") == 1 and server.url in shown and KEY not in shown
    assert (KEY in server.heard) == agreed == trust.is_trusted("compat", server.url)
