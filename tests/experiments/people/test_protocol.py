from collections import Counter
from itertools import pairwise

import pytest
from click.testing import CliRunner
from support.shared import ROOT

from calibtui._cli import human
from calibtui._cli.main import main
from calibtui._core.errors import InputError
from calibtui._experiments.people.enrolment import orders, rotation_for
from calibtui._experiments.people.protocol import load_study, study_from_options
from calibtui._experiments.people.study import Arm, Study

EXAMPLE = ROOT / "docs/example-protocol.toml"


def test_the_example_loads_however_it_was_saved(tmp_path):
    study = load_study(EXAMPLE)
    assert [(arm.feedback, arm.time_limit, arm.phases) for arm in study.conditions] == [
        ("each", 90, ("post",)),
        ("end", 90, ("post",)),
    ]
    assert (study.checks[0].answer, study.results, study.locked) == ("B", True, True)
    saved = tmp_path / "windows.toml"
    pasted = EXAMPLE.read_text().replace("told later", "told\xa0later")
    saved.write_bytes(pasted.replace("\n", "\r\n").encode("utf-16"))
    assert load_study(saved) == study


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('feedbak = "end"', "line 2: 'feedbak' .*Did you mean feedback"),
        ('task = "easy"', "line 2: .*Did you mean tasks"),
        ('feedback = "nevr"', "line 2: .*Did you mean never"),
        ('phases = ["pre", "pots"]', "line 2: .*Did you mean post"),
        ("limit = 0", "line 2: 'limit'"),
        ("seed = true", "line 2: 'seed'"),
        ("time_limit = nan", "line 2: 'time_limit'"),
        ('locked = "no"', "line 2: .*true or false"),
        ('feedback = "never"\nresults = true', "line 3: 'results'"),
        ("live = true", "line 2: 'live' does not apply to a solver"),
        ('role = "forecaster"', "'model' is missing"),
        ('role = "contractor"\nreward = -1', "line 3: 'reward'"),
        ('role = "contractor"\npractice = 1', "line 3: .*practice_tasks"),
        ('[[condition]]\nname = "a"\n[[condition]]\nname = "a"', "line 5: 'name' is a twice"),
        ('[[condition]]\nname = "a"\nseed = 3', "line 4: 'seed' .*Move it above"),
        ('[[check]]\nquestion = "?"\nchoices = ["x", "y"]\nanswer = "z"', "line 5: 'answer'"),
        ('[check]\nquestion = "?"', r"line 2: .*\[\[check\]\]"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_mend(tmp_path, text, words):
    path = tmp_path / "study.toml"
    path.write_text(f'tasks = "prints"\n{text}\n')
    with pytest.raises(InputError, match=words):
        load_study(path)


def test_paths_are_taken_from_the_protocols_folder(tmp_path):
    (tmp_path / "pilot.toml").write_text("tasks = 'sets\\mine.toml'")
    study = load_study(tmp_path / "pilot.toml")
    assert (study.name, study.tasks) == ("pilot", str(tmp_path / "sets/mine.toml"))


def test_nobody_ends_on_results_where_feedback_is_never_given():
    assert not study_from_options("prints", feedback="never").results


def test_spelling_out_a_default_names_the_same_study():
    assert study_from_options("prints", feedback="end") == study_from_options("prints")
    assert study_from_options("prints", feedback="each").name != "prints-solver"


def with_conditions(count, **settings):
    arms = tuple(Arm(name=str(number)) for number in range(count))
    return Study(name="s", conditions=arms, **settings)


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_each_condition_comes_equally_in_each_place_and_after_each_other(count):
    rows = orders(with_conditions(count))
    places = Counter(place for row in rows for place in enumerate(row))
    follows = Counter(pair for row in rows for pair in pairwise(row))
    assert (len(places), len(set(places.values()))) == (count * count, 1)
    assert (len(follows), len(set(follows.values()))) == (count * (count - 1), 1)


def test_laptops_that_know_nothing_of_each_other_stay_balanced():
    people = [f"human/p{number:02}" for number in range(1, 61)]

    def each_on_a_new_laptop(assign):
        study = with_conditions(3, design="between", assign=assign)
        return Counter(rotation_for(study, person, Counter()) for person in people)

    assert each_on_a_new_laptop("number") == {0: 20, 1: 20, 2: 20}
    assert max(each_on_a_new_laptop("fewest").values()) < 30


@pytest.fixture
def command(monkeypatch, tmp_path):
    def run(*arguments):
        opened = {}
        monkeypatch.setattr(human, "open_app", opened.update)
        arguments = ["human", "--db", str(tmp_path / "h.db"), "--participant", *arguments]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert not (tmp_path / "h.db").exists()
        return result, opened.get("sitting")

    return run


def test_the_command_opens_the_app_on_the_study(command):
    _, (study, person) = command("P 1", "--tasks", "prints", "--model", "sim/calibrated", "--live")
    assert (person, study.role, study.live) == ("human/p1", "forecaster", True)
    assert command("p1", "--protocol", str(EXAMPLE))[1] == (load_study(EXAMPLE), "human/p1")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["p1"], "Give --tasks"),
        (["p1", "--tasks", "prnts"], "Did you mean prints"),
        (["p1", "--tasks", "prints", "--time-limit", "-1"], "--time-limit cannot be"),
        (["p1", "--tasks", "prints", "--practice", "40"], "besides its practice"),
        (["p1", "--tasks", "prints", "--model", "sim/calibrated"], "no graded episode"),
        (["p1", "--episode", "abc"], "no episode abc"),
        (["p1", "--protocol", str(EXAMPLE), "--seed", "0"], "settles seed"),
        (["ann", "--protocol", str(EXAMPLE)], "ids such as p01"),
    ],
)
def test_bad_input_is_refused_before_a_screen_opens(command, arguments, words):
    result, opened = command(*arguments)
    assert (result.exit_code, opened) == (2, None)
    assert words in result.stderr
