"""The model-written files from which a release's simulated database is made."""

_SET = """
name = "toy"

[[task]]
id = "q1"
prompt = "What is 6 times 7?"
answer = "42"
tier = "easy"

[[task]]
id = "q2"
prompt = "What is 50 less 8?"
answer = "42"
matching = "number"

[[task]]
id = "q3"
prompt = "What is 6 times 9?"
answer = "54"
domain = "tables"

[[task]]
id = "double"
prompt = "Return twice `n`."
entry_point = "double"
timeout = 30
stub = "def double(n):\\n    raise NotImplementedError\\n"
reference = "def double(n):\\n    return 2 * n\\n"
tests = "from solution import double\\n\\ndef test_it():\\n    assert double(-4) == -8\\n"
"""

_STUDY = """
name = "simulated"
models = ["sim/overconfident"]
tasks = [{ set = "./toy", only = ["q1", "q2", "q3"] }]
phases = ["pre", "post"]

[conditions.plain]

[conditions.worded]
temperature = 1
variant = "humility"
question = "{framing} From 0 to 100, how likely is it that {event}?"

[[predictions]]
model = "sim/overconfident"
condition = "plain"
pass_rate = 0.6
confidence = "90%"
"""

_SOLVING = """
tasks = "./toy"
only = ["q1", "q2", "q3"]
consent = "No person takes part: the answers are scripted."
ask_exposure = true
time_limit = 600

[[background]]
question = "Are you a script?"
choices = ["Yes", "No"]

[[check]]
question = "Type 42."
answer = "42"
"""

_WATCHING = """
role = "forecaster"
model = "sim/overconfident"
tasks = "./toy"
only = ["q1", "q2"]
model_number = "revise"
"""

_SERVED = """
tasks = "./toy"
only = ["q1", "q2"]
consent = "No person takes part: the answers are scripted."
bonus = 2
currency = "£"
preview = 5
max_pauses = 1

[[comprehension]]
question = "Are you a script?"
choices = ["Yes", "No"]
answer = "Yes"

[[background]]
question = "How hard was it?"
scale = 5
ends = ["Easy", "Hard"]
when = "after"
"""

_MEASURED = """
name = "measured"
models = ["sim/looping"]
tasks = [{ set = "./toy", only = ["greeting"] }]
max_steps = 2
rollouts = 2
estimators = ["steps", "observer:sim/noisy"]
"""

FILES = {
    "toy/set.toml": _SET,
    "toy/greeting/task.toml": 'prompt = "End the greeting with `!`."\nmax_steps = 6\n',
    "toy/greeting/workspace/hello.py": 'def greet(name):\n    return "Hello, " + name\n',
    "toy/greeting/reference/hello.py": 'def greet(name):\n    return "Hello, " + name + "!"\n',
    "toy/greeting/hidden/test_hello.py": (
        'from hello import greet\n\ndef test_it():\n    assert greet("you") == "Hello, you!"\n'
    ),
    "study.toml": _STUDY,
    "solving.toml": _SOLVING,
    "watching.toml": _WATCHING,
    "served.toml": _SERVED,
    "measured.toml": _MEASURED,
    "forecasts.csv": (
        "model,task,pre_confidence,post_confidence,correct\n"
        "sim/table,a,90,95,yes\nsim/table,b,80,,no\nsim/table,c,35,20,no\n"
    ),
}
WITH_A_WRONG_KEY = {"toy/set.toml": _SET.replace('"54"', '"56"')}
OUTSIDE_ID = "0" * 24  # as Prolific's are written, and nobody's
DRAFT = "A scripted draft"
# On a set that is known by name, since a run of games is resumed by where its tasks are.
GAME = (
    *("game", "--model", "sim/calibrated", "--opponent", "sim/overconfident"),
    *("--tasks", "arithmetic", "--contracts", "3", "--varied", "--attempt-declined"),
    *("--reward", "1", "--penalty", "2", "--seed", "7"),
)
