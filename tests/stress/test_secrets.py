"""A planted key, which the server echoes, is in nothing that calibtui prints or keeps."""

import base64
import gzip
import zlib
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from sqlite3 import connect
from urllib.parse import quote

import pytest
from support.app import running_app
from support.episodes import SUBMIT
from support.machine import write_questions
from support.sandboxes import sandbox_or_skip
from support.server import Server, Turn

from calibtui._core.errors import InputError
from calibtui._experiments.studies.design import Model
from calibtui._experiments.studies.file import read_design
from calibtui._experiments.studies.writing import write_design
from calibtui._providers.catalog import PRESETS

CORE = "Zq7Xw2Lp9Rt4Vb6N"  # survives every quoting of the key
KEY = f"planted/{CORE}+="
LOGIN = base64.b64encode(f"me:{KEY}".encode()).decode()
VARIABLES = [(name, variable) for name, one in PRESETS.items() for variable in one.key_variables]
LOOK_AROUND = "env; cat /proc/*/environ /proc/*/cmdline {}/.env"


def echoing(script):
    """Refuses each task's first request, quoting all that it was sent."""

    def answer(body):
        sent = f"Bad request to {server.paths[-1]} with {server.headers[-1]}"
        secret = " ".join(
            v for k, v in server.headers[-1].items() if k in ("authorization", "x-api-key")
        )
        return script(f"{secret} {sent}", body)

    server = Server(answer)
    return server


def assert_nowhere(machine, said):
    kept = {"output": said.encode()}
    for path in Path.cwd().rglob("*"):
        if path.is_file() and path.name != ".env":
            data = path.read_bytes()
            kept[path] = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    if machine.db.exists():
        kept |= {hash: zlib.decompress(data) for hash, data in machine.ask("SELECT * FROM blobs")}
    forms = (CORE.encode(), CORE.lower().encode(), LOGIN.encode())
    assert [name for name, data in kept.items() if any(form in data for form in forms)] == [], said


@pytest.mark.parametrize(("provider", "variable"), VARIABLES)
def test_in_the_environment(machine, provider, variable):
    machine.environment[variable] = KEY
    statuses = iter([500, 429, 200, 401, 400])
    with echoing(lambda echo, _: Turn(status=next(statuses, 403), error=echo)) as server:
        run = ("run", "--model", f"{provider}/scripted", "--tasks", write_questions(2))
        said = machine.run(*run, "--base-url", server.url, status=1)
    assert KEY in str(server.headers[0])
    assert "[key]" in said
    assert_nowhere(machine, said)


@pytest.mark.parametrize("place", ["dotenv", "login", "query"])
def test_through_every_command(machine, place):
    sandbox_or_skip()
    steps = iter([Turn(calls=[("shell", {"command": LOOK_AROUND.format(Path.cwd())})]), SUBMIT])
    with echoing(lambda echo, _: next(steps, Turn(status=400, error=echo))) as server:
        url = {
            "dotenv": server.url,
            "login": server.url.replace("//", f"//me:{quote(KEY, safe='')}@"),
            "query": f"{server.url}?key={quote(KEY, safe='')}",
        }[place]
        Path(".env").write_text(f"COMPAT_API_KEY={KEY}\n" * (place == "dotenv"))
        model = ("--model", "compat/scripted", "--base-url", url)
        said = machine.run("run", *model, "--tasks", "repo", "--limit", "1", "--phases", "none")
        assert "PYTHONHASHSEED" in str(server.bodies[-1])
        ((episode,),) = machine.ask("SELECT id FROM episodes")
        Path("study.toml").write_text(f'name = "s"\ntasks = ["{write_questions(1)}"]\n')
        with closing(connect(machine.db)) as reader:  # keeps the write-ahead log on the disk
            reader.execute("SELECT * FROM episodes").fetchall()
            for command in (
                ("run", *model, "--tasks", "questions.toml", "--json"),
                ("study", "study.toml", *model),
                ("game", *model, "--tasks", "questions.toml", "--contracts", "1"),
                ("ask", episode, "--base-url", url),
                ("doctor", "--base-url", url),
            ):
                said += machine.run(*command, status=None)
            ((session,),) = machine.ask("SELECT session FROM episodes WHERE number = 2")
            said += machine.run("bundle", session, "-o", "a.calib")
            said += machine.run("export") + machine.run("history", "--json")
            said += machine.run("report", "--no-intervals", "-o", "a.html", status=None)
            assert "[key]" in said
            assert_nowhere(machine, said + str(server.bodies))


@pytest.mark.parametrize("pasted", [f"sk-{CORE}", f"Bearer {CORE}"])
def test_pasted_as_the_base_url(machine, pasted):
    Path("study.toml").write_text(f'name = "s"\ntasks = ["{write_questions(1)}"]\n')
    model = ("--model", "compat/scripted", "--base-url", pasted)
    said = ""
    for command in (
        ("run", *model, "--tasks", "questions.toml"),
        ("game", *model, "--tasks", "questions.toml", "--contracts", "1"),
        ("study", "study.toml", *model),
        ("study", "study.toml", *model, "--dry-run"),
        ("study", "study.toml", *model, "--dry-run", "--json"),
        ("doctor", "--base-url", pasted),
    ):
        said += machine.run(*command, status=None)
    assert "is not an http(s):// address" in said
    assert_nowhere(machine, said)


@pytest.mark.parametrize("base_url", [f"sk-{CORE}", f"http://me:{CORE}@127.0.0.1:1/v1"])
async def test_in_what_the_app_keeps(machine, base_url):
    async with running_app(database=machine.db, model="compat/x", base_url=base_url) as app:
        await app.see("compat/x")
        picker = app.pilot.app.screen
        picker._set_base_url("vllm", "http://127.0.0.1:1/harmless")
        picker._set_base_url("compat", base_url)
        picker.app.preferences.save()
        shown = picker.app.export_screenshot()
    assert "harmless" in next(Path.cwd().rglob("preferences.json")).read_text()
    Path("study.toml").write_text(f'name = "s"\ntasks = ["{write_questions(1)}"]\n')
    design = replace(read_design(Path("study.toml")), models=(Model("compat/x", base_url),))
    with pytest.raises(InputError, match="may hold a key") as refusal:
        write_design(design, Path("shared.toml"))
    assert_nowhere(machine, f"{shown} {refusal.value}")
