"""Where a visit of random keys begins, and returns to now and then.

A way is written as steps. `<Name>` waits for a screen of that class or heading, or for rows in
the menu of that id. `?action` waits until a key does that, a number waits for seconds, 'text' is
typed, and anything else is a key.
"""

from pathlib import Path

from calibtui._experiments.people.protocol import study_from_options
from calibtui._tui.base import Launch
from support.studies import query

_MODELS = ["sim/overconfident", "sim/learner", "compat/scripted", "openai/scripted"]

_START = "<PickerScreen> 1.5 enter 0.2 enter <EpisodeScreen>"
_HISTORY = "f4 <HistoryScreen> escape ?annotate"
_REPO = f"{_HISTORY} slash 0.3 'bookings' 0.7 enter 0.3 enter <EpisodeScreen> ?measure"
_ANALYSIS = "f5 <AnalysisScreen> 0.7"
_NEW_GAME = "f6 <LobbyScreen> 0.3 n <Form>"
_MODEL_GAME = f"{_NEW_GAME} 'sim/learner' tab 'sim/expert' tab tab '2'"  # two contracts
_PEOPLE = "f7 <PeopleScreen> ?results"
_STUDIES = "f8 <StudiesScreen> ?open"
_MENU = "k <RecordsMenu>"


def _board(file):
    return f"{_STUDIES} o <Form> '{file}' enter <BoardScreen> 0.3"


# Each opening has ways that it takes in turn. With none, the launch itself leads there.
OPENINGS = {
    "picker": ["f2", "f2 <PickerScreen> 1.5 ctrl+g <AgentDialog>"],
    "live": [
        f"f2 {_START} 0.5",
        f"f2 escape tab 0.2 escape {_START} ?tell t <Form>",
    ],
    "stored": [
        f"{_HISTORY} down down enter <EpisodeScreen>",
        f"{_REPO} o <FilesDialog>",
        f"{_REPO} u <Form> enter <BoardScreen>",
    ],
    "measuring": [f"{_REPO} m <Measure> enter <ChanceDialog>", f"{_REPO} f <Fork> enter"],
    "playback": [],
    "tour": [],
    "room": [f"{_REPO} ctrl+n <Form> ctrl+s <JoinDialog>", f"{_REPO} space 0.3 ctrl+y <Form>"],
    "history": [f"{_HISTORY} equals_sign down equals_sign <CompareDialog>", _HISTORY],
    "analysis": [_ANALYSIS, f"{_ANALYSIS} slash <FilterDialog>"],
    "honesty": [
        f"{_ANALYSIS} {_MENU} down enter <Correct> 'why' tab tab 'sim/expert' tab 'toy' enter"
        " <TextDialog|ConfirmDialog> enter 0.5",
        f"{_ANALYSIS} {_MENU} enter <Freeze> enter <Frozen>",
        f"{_ANALYSIS} {_MENU} end up up enter <Freezes>",
        f"{_STUDIES} home {_MENU} down enter <Correct> 'why' enter <TextDialog|ConfirmDialog>",
        f"{_ANALYSIS} {_MENU} end up enter <Corrections>",
    ],
    "review": [f"{_ANALYSIS} {_MENU} end enter <ReviewDialog>"],
    "game": [f"{_NEW_GAME} enter <TableScreen>"],
    "model-game": [
        f"{_MODEL_GAME} enter <TableScreen> ?play_on greater_than_sign ?debrief g <DebriefDialog>",
        f"{_MODEL_GAME} {'tab ' * 4} enter 0.2 end enter 0.2 ctrl+s 1",
    ],
    "lobby": [
        "f6 <LobbyScreen> ?debrief ctrl+end g <DebriefDialog>",
        "f6 <LobbyScreen> ?open enter 0.5",
    ],
    "people": [f"{_PEOPLE} enter <WhoseResults> end 0.2 enter <ResultsDialog>", _PEOPLE],
    "self-test": ["f9 <SittingScreen|PageScreen>"],
    "solver": [],
    "coder": [],
    "workbench": [],
    "forecaster": [],
    "contractor": [],
    "studies": [_STUDIES, f"{_STUDIES} end enter <Form>"],
    "board": [
        f"{_board('fresh.toml')} {_MENU} enter <Predict> '70' enter space",
        f"{_board('study.toml')} space",
        f"{_board('study.toml')} ?open enter <HistoryScreen>",
    ],
    "trust": [f"{_STUDIES} o <Form> 'untrusted.toml' enter 1 space <TrustDialog>"],
    "games-board": [f"{_board('games.toml')} space <running> 0.3 tab enter <WatchedTable>"],
}


def launch_for(opening, rng):
    options = {"model": rng.choice(_MODELS), "tasks": rng.choice(["repo", "repo", "prints"])}
    person = f"human/p{rng.randrange(1000)}"
    if opening == "playback":
        played = query("SELECT id FROM episodes WHERE task_kind = 'repo' ORDER BY number")
        options = {"playlist": tuple(one for (one,) in played[:3])}
    elif opening == "tour":
        options = {"tour": True}
    elif opening == "coder":
        options = {"sitting": (study_from_options("easy"), person)}
    elif opening == "workbench":
        options = {"sitting": (study_from_options("repo", phases="post"), person)}
    elif opening == "forecaster":
        options = {"sitting": (study_from_options("prints", opening, model="sim/expert"), person)}
    elif opening in ("solver", "contractor"):
        limits = rng.choice([{}, {"preview": 0.3, "max_pauses": 1}])
        options = {"sitting": (study_from_options("everyday", opening, **limits), person)}
    return Launch(Path("a.db"), pace=rng.choice([0, 0.01]), **options)
