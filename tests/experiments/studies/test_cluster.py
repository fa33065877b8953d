import importlib
import json
import os
import random
import signal
import socket
import sys
import tempfile
import threading
from pathlib import Path
from unittest import mock

import pytest
from support import agents
from support.billing import fix_worst_case, player
from support.cluster import Cluster, wait_until
from support.faults import Unreliable, audit, solver, write_tasks
from support.server import Server, Turn, last_text
from support.studies import outcomes, query, riddler, write_study

from calibtui._runs import runner, task_checks
from calibtui._runs.cluster import executor, pool, wire, worker
from calibtui._runs.scheduler import ProviderLimiter
from calibtui._tasks.checking import TaskCheck

pytestmark = pytest.mark.slow

KEY = "only-the-workers-have-this"


def test_a_killed_worker_429s_and_cut_streams_leave_one_outcome_for_each_job(calibtui, monkeypatch):
    monkeypatch.setattr(runner, "choose_sandbox", None)  # the coordinator has none, and no key
    monkeypatch.setattr(ProviderLimiter, "slow_down", slowed := mock.Mock())
    write_tasks(Path("toys"), 4)
    with Cluster(Path("node")) as cluster:
        for _ in range(2):
            cluster.add_worker()
        moment = random.randint(12, 24)
        script = Unreliable(1, 0.15, lambda number: number == moment and cluster.kill_worker(0))
        with Server(script) as server:
            Path("node/.env").write_text(f"OPENROUTER_API_KEY={KEY}\n")
            write_study(
                models=["openrouter/scripted"], base_url=server.url, tasks=["toys"], concurrency=6
            )
            cluster.wait_for_workers()
            ran = calibtui("study", "study.toml", "--cluster", cluster.address)
    assert ran.exit_code == 0 and len(cluster.workers) == 1, (moment, ran.stderr)
    jobs, replies = audit("a.db")
    assert jobs == 8 and replies <= script.counts["answered"] <= replies + 6
    assert slowed.called
    assert {headers["authorization"] for headers in server.headers} == {f"Bearer {KEY}"}
    assert KEY not in ran.output + cluster.log and KEY.encode() not in Path("a.db").read_bytes()


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """One worker with one thread, in this process, which is quick to start."""
    from distributed import LocalCluster

    places = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        local_directory=tmp_path_factory.mktemp("dask"),
        **places,
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def study(calibtui, address):
    return lambda *more: calibtui("study", "study.toml", "--cluster", address, *more)


def test_one_thread_runs_many_episodes_each_with_its_own_seed_and_record(study):
    met = threading.Event()
    together = threading.Barrier(4, met.set)

    def script(body):
        if len(server.bodies) > 1 and not met.is_set():  # the first goes alone, to try the key
            together.wait(30)
        return riddler(body)

    with Server(script) as server:
        keys = {"phases": ["pre"], "track_record": True, "sample": 6}
        write_study("[conditions.a]\nsampling_seed = 1", models=["compat/scripted"], **keys)
        assert study("--base-url", server.url).exit_code == 0
    assert met.is_set() and outcomes() == {"pass": 6}
    assert len({body["seed"] for body in server.bodies}) == 6
    asked = [last_text(body) for body in server.bodies if "How likely" in last_text(body)]
    assert asked[0] != asked[-1]  # by then it has a record


def test_the_cap_and_a_wrong_key_stop_the_workers(study, monkeypatch):
    fix_worst_case(monkeypatch, 100, 20)
    with Server(lambda body: Turn(status=401, error="Bad key")) as server:
        write_study(models=["compat/scripted"], base_url=server.url, token_cap=400)
        ran = study()
        assert ran.exit_code == 1 and len(server.bodies) == 1
        assert "compat was stopped" in ran.stderr and "on the worker tcp://" in ran.stderr
        server.script = [Turn("Conf", stop=None), "Confidence: 80%", "Answer: 42"]
        assert "has no room for more" in study().stderr
        assert len(server.bodies) == 4  # 120 tokens each, so it stops within the episode
    assert outcomes() == {"interrupted": 1, None: 11}
    assert query("SELECT spent_tokens, estimated_tokens FROM studies") == [(240, 120)]


def test_ctrl_c_stops_the_request_and_keeps_what_was_recorded(study):
    def interrupt():
        if server.hanging.wait(60):
            os.kill(os.getpid(), signal.SIGINT)

    with Server(["Confidence: 80%", Turn("Ans", hang=True)]) as server:
        threading.Thread(target=interrupt, daemon=True).start()
        write_study(models=["compat/scripted"], base_url=server.url, sample=1)
        assert study().exit_code == 130
        assert server.client_left.wait(20) and outcomes() == {"interrupted": 1}
        assert query("SELECT spent_tokens, estimated_tokens > 0 FROM studies") == [(120, 1)]
        server.script = riddler
        assert study().exit_code == 0 and len(server.bodies) == 4
    wait_until(lambda: not worker._sessions)


def test_continuations_and_forks_go_on_from_the_stored_workspace(study, calibtui, address):
    write_tasks(Path("toys"), 1)
    Path("toys/code0.toml").unlink()
    with Server(solver) as server:
        write_study(models=["compat/scripted"], base_url=server.url, tasks=["toys"], phases=["pre"])
        study()
        [(episode,)] = query("SELECT id FROM episodes")
        fork = ("fork", episode, "--step", "2", "--cluster", address, "--json")
        assert json.loads(calibtui(*fork, "--rollouts", "2").stdout)["passes"] == 2
        assert (
            json.loads(calibtui(*fork, "--rollouts", "1", "--variant", "humility").stdout)["passes"]
            == 1
        )
        study("--rollouts", "2", "--estimator", "observer")
    sampled = "SELECT outcome FROM episodes JOIN outcomes ON episode = id WHERE sampled"
    assert query(sampled) == [("pass",)] * 2
    assert query("SELECT count(probability) FROM forecasts WHERE observer") == [(1,)]
    assert query("SELECT step FROM forecasts WHERE timing = 'requested'") == [(2,)]


@pytest.fixture
def remote(calibtui, address, monkeypatch):
    """Run a command on the cluster, and check that every request came from its worker."""
    connect = runner.connect

    async def only_on_a_worker(*arguments, **options):
        assert threading.current_thread() is not threading.main_thread()
        return await connect(*arguments, **options)

    monkeypatch.setattr(runner, "connect", only_on_a_worker)
    return lambda *words: calibtui(*words, "--cluster", address)


def on(server, tasks="riddles.toml"):
    return "--model", "compat/scripted", "--tasks", tasks, "--base-url", server.url


def test_run_and_ask_use_the_workers_under_the_cap(remote, monkeypatch):
    fix_worst_case(monkeypatch, 100, 20)
    with Server(riddler) as server:
        ran = remote("run", *on(server), "--limit", "2", "--concurrency", "2", "--json")
        records = [json.loads(line) for line in ran.stdout.splitlines()]
        assert [one["outcome"] for one in records] == ["pass", "pass"]
        server.bodies.clear()
        ask = "ask", records[0]["episode"], "--step", "1", "--times", "5", "--json"
        stopped = remote(*ask, "--token-cap", "300")
        assert len(server.bodies) == len(stopped.stdout.splitlines()) == 2
        assert "has no room" in stopped.stderr
        server.script = lambda body: Turn(status=401, error="Bad key")
        assert "on the worker tcp://" in remote(*ask, "--resume").stderr
        server.script = riddler
        assert len(remote(*ask, "--resume").stdout.splitlines()) == 3


def test_a_games_decisions_and_attempts_use_the_workers_under_the_cap(remote, monkeypatch):
    fix_worst_case(monkeypatch, 100, 20)
    monkeypatch.setattr(ProviderLimiter, "slow_down", slowed := mock.Mock())
    with Server([Turn(status=429, error="Slow down"), Turn(status=401, error="No")]) as server:
        game = "game", *on(server), "--contracts", "3", "--json"
        assert remote(*game).exit_code == 1 and slowed.called
        server.script, server.bodies[:] = player, []
        assert "has no room" in remote(*game, "--resume", "--token-cap", "400").stderr
        assert len(server.bodies) == 3
        assert json.loads(remote(*game, "--resume").stdout)["profit"] == 3
    assert len(server.bodies) == 6


@pytest.mark.parametrize("name", ["game", "study"])
def test_a_task_that_is_broken_on_the_workers_is_not_dealt(remote, monkeypatch, name):
    async def check(task, sandbox, repeats):
        assert threading.current_thread() is not threading.main_thread()
        return TaskCheck("" if task.id in ("q0", "q1") else "broken", "it is")

    monkeypatch.setattr(task_checks, "check_task", check)
    for module in (task_checks, executor):
        monkeypatch.setattr(module, "may_break_here", lambda task: True)
    with Server(player) as server:
        write_study("[game]\ncontracts = 2", models=["compat/scripted"], base_url=server.url)
        game = "game", *on(server), "--contracts", "2"
        ran = remote(*(game if name == "game" else ("study", "study.toml")))
    assert ran.exit_code == 0, ran.stderr
    assert query("SELECT task, outcome FROM contracts ORDER BY 1") == [
        ("q0", "pass"),
        ("q1", "pass"),
    ]


def test_any_new_moved_or_changed_module_makes_another_build(tmp_path):
    def build_of(files):
        root = Path(tempfile.mkdtemp(dir=tmp_path))
        for name, text in files.items():
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_text(text)
        return wire.build(root)

    first = {"_core/a.py": "A"}
    others = [first | {"_new/b.py": "B"}, {"_moved/a.py": "A"}, {"_core/a.py": "B"}]
    assert len({build_of(files) for files in (first, *others)}) == 4
    assert build_of(first | {"_bundled/task.py": "T"}) == build_of(first)


class NotInstalled:
    def __reduce__(self):
        return importlib.import_module, ("a_package_that_the_worker_lacks",)


def test_what_a_worker_lacks_is_refused_with_the_remedy(study, monkeypatch):
    write_study(models=["openai/gpt-6-luna"], base_url="http://127.0.0.1:1/v1")
    assert "On the worker" in (said := study().stderr) and "Set OPENAI_API_KEY" in said

    write_tasks(Path("toys"), 1)
    Path("toys/set.toml").write_text('name = "toys"\npackages = ["six"]\n')
    write_study(models=["compat/scripted"], base_url="http://127.0.0.1:1/v1", tasks=["toys"])
    assert "on the workers" in (said := study().stderr) and "calibtui tasks add" in said

    write_study()
    monkeypatch.setattr(pool, "build", lambda: "0.0 (another)")
    ran = study()
    assert ran.exit_code == 2 and "Install the same calibtui" in ran.stderr
    monkeypatch.setattr(worker, "calibtui_greet", NotInstalled())
    monkeypatch.setattr(pool, "REFRESH_SECONDS", 0)
    assert "No module named" in (said := study().stderr) and "Install the same calibtui" in said
    assert query("SELECT count(*) FROM episodes") == [(0,)]


@pytest.mark.parametrize(
    "url", ["http://me:hunter2@127.0.0.1:1", "127.0.0.1:1?k=hunter2", "hunter2"]
)
def test_a_login_is_never_sent(study, monkeypatch, url):
    monkeypatch.setattr(pool.Pool, "call", None)
    write_study(models=["compat/scripted"])
    ran = study("--base-url", url)
    assert ran.exit_code == 2 and "COMPAT_BASE_URL" in ran.stderr


def test_a_bad_address_and_a_missing_extra(calibtui, monkeypatch):
    def refusal(address):
        ran = calibtui("study", "study.toml", "--cluster", address)
        assert ran.exit_code == 2
        return ran.stderr

    write_study()
    monkeypatch.setattr(pool, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        for address in ("", f"tcp://127.0.0.1:{port}", f"http://127.0.0.1:{port}", "127.0.0.1:x"):
            assert "`dask scheduler` prints" in refusal(address)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install 'distributed" in refusal(f"127.0.0.1:{port}")


def test_workers_keep_their_keys_from_a_studys_address_until_the_user_trusts_it(study, monkeypatch):
    from calibtui._providers import trust

    monkeypatch.setenv("COMPAT_API_KEY", KEY)
    with Server(riddler) as server:
        trust.typed.clear()
        write_study(models=["compat/scripted"], base_url=server.url, limit=1)
        refused = study()
        assert refused.exit_code == 2 and f"trust add compat {server.url}" in refused.stderr
        assert not (server.bodies or server.gets)
        monkeypatch.setattr("calibtui._cli.trust.terminal_asker", lambda: agree)
        agree = mock.AsyncMock(return_value=True)
        assert study().exit_code == 0 and agree.await_count == 1
    assert {headers["authorization"] for headers in server.headers} == {f"Bearer {KEY}"}


def test_an_outside_agent_and_its_continuations_run_on_a_worker(calibtui, address):
    with Server(agents.working("@subagent Look.", agents.bundled_fix())) as server:
        where = ["--base-url", server.url, "--cluster", address, "--json", "--token-cap", "900000"]
        task = ["--tasks", "repo", "--task", "lru-cache", "--agent", agents.small_agent("--title")]
        episode = json.loads(calibtui("run", "--model", "compat/m", *task, *where).stdout)
        forked = calibtui("fork", episode["episode"], "--step", "2", "--rollouts", "1", *where)
    assert (episode["outcome"], episode["tokens"]) == ("pass", 9 * 120)
    assert json.loads(forked.stdout)["passes"] == 1
