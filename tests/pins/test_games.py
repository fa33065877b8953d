"""The JSON of games and their debriefs."""

from pins.golden import copy_release, json_lines, outputs, pin

GAME = "game --tasks arithmetic --concurrency 1 --seed 7 --model"


def test_live_games():
    found = outputs(
        f"{GAME} sim/learner --contracts 4 --games 2 --varied --attempt-declined",
        "debrief",
        f"{GAME} sim/calibrated --opponent sim/overconfident --contracts 3 --penalty 2",
    )
    pin("games/live", found)


def test_balanced_games():
    played = json_lines(f"{GAME} sim/calibrated --contracts 2 --games all --balanced --solve")
    pin("games/balanced", {"game": played} | outputs("debrief"))


def test_released_games():
    copy_release()
    pin("games/released", outputs("debrief"))
