"""A process that opens the app several times, types at random, and writes down what happened."""

import asyncio
import faulthandler
import json
import random
import sys
import time
import traceback
from collections import Counter, deque
from contextlib import suppress
from pathlib import Path

from textual import events
from textual.geometry import Size
from textual.keys import key_to_character
from textual.widgets import Input, OptionList, TextArea

from calibtui._tui.preferences import Preferences
from support import fence
from support.openings import OPENINGS, launch_for
from support.reach import WatchedApp, note_where_dialogs_are_made

_PLAIN_KEYS = [
    *["enter"] * 6,
    *["escape", "tab", "down", "space"] * 2,
    *["up", "left", "right", "home", "end", "pageup", "pagedown", "shift+tab", "backspace"],
]
_GLOBAL_KEYS = [*[f"f{n}" for n in range(1, 9)] * 2, "f9", "f12", "ctrl+t", "ctrl+p", "ctrl+p"]
_WORDS = [
    *["0", "1", "2", "3", "42", "80", "100", "-1", "0.5", "1e999", "nan", "1-3", " ", ","],
    *["[/bold]", "[", '"', "*", "é漢", "x" * 40, "me", "p1", "ls", "a.py", "a.csv", "a.db"],
    *["sim/expert", "compat/scripted", "openai/scripted", "anthropic/", "sim/", "local/none"],
    *["prints", "repo", "easy", "gsm8k", "trace:count=3", "toy.toml", "study.toml", "tier"],
]
_SIZES = [(20, 6), (200, 60), (20, 60), (200, 6), (80, 24), (80, 24), (120, 36)]
_LEAVING = ("quit", "interrupt", "app.interrupt", "help_quit")
_STUCK_SECONDS = 30
_LOOKS = 40  # a tenth of a second apart, for the next screen on a way


class Monkey:
    def __init__(self, app, rng, ways, stay):
        self.app, self.rng, self.ways, self.stay = app, rng, ways, stay
        self.lost = []
        self.log, self.presses, self.moves, self.tried = [], 0, 0, Counter()

    async def play(self, moves):
        for move in range(moves):
            if self.app._exit or self.app._exception:
                return
            self.moves += 1
            if move % self.stay == 0 and move and self.has_strayed():
                break  # a sitting closes the rest of the app, so another visit takes over
            if move % self.stay == 0 and (lost := await self.go_to_opening()):
                if move:  # earlier keys changed what it relies on, so another visit takes it again
                    self.ways.rotate(1)
                    break
                self.lost.append(lost)
            self.move()
            if self.rng.random() < 0.35:  # otherwise the next comes in the same burst
                await self.rest(self.rng.choice([0, 0, 0.005, 0.03, 0.15]))
        self.press("ctrl+q")

    def has_strayed(self):
        return self.app.locked and self.ways and not self.ways[0].startswith("f9")

    async def go_to_opening(self):
        """Take the next way. If it does not lead there, return where it was lost."""
        if not self.ways:
            await self.rest(1.0)
            return None
        self.ways.rotate(-1)
        place, *steps = self.ways[-1].split()
        await self.uncover()
        self.press(place)
        if place != "f9":
            await self.uncover()
        for step in steps:
            if step[0] in "<?":
                if not await self.arrive_at(step):
                    return f"{step} after {' '.join(self.log[-12:])}"
            elif step[0].isdigit():
                await self.rest(float(step))
            else:
                self.press(*(step.strip("'") if step[0] == "'" else [step]))
        return None

    async def uncover(self):
        for _ in range(5):
            await self.rest(0.15)
            if len(self.app.screen_stack) == 1 or self.app.locked:
                return
            self.press("escape")

    async def arrive_at(self, step):
        for _ in range(_LOOKS):
            await self.rest(0.1)
            if self.app._exit or self.app._exception or not self.app.screen_stack:
                break
            screen = self.app.screen
            names = {type(screen).__name__, getattr(screen, "_heading", None)}
            names.update(binding.id or binding.action for _, binding in self.bound().values())
            names.update(menu.id for menu in screen.query(OptionList) if menu.option_count)
            if screen.is_mounted and names.intersection(step.strip("<?>").split("|")):
                return True
        return False

    async def rest(self, seconds):
        """Until the app has passed on every key, and a little longer."""
        heard = asyncio.Event()
        faulthandler.dump_traceback_later(4 * _STUCK_SECONDS, exit=True, file=2)  # if it spins
        self.app.call_later(heard.set)
        async with asyncio.timeout(_STUCK_SECONDS):
            while not (heard.is_set() or self.app._exit or self.app._exception):
                await asyncio.sleep(0.002)
        await asyncio.sleep(seconds)
        if self.app.screen_stack:
            self.app.note_screen(self.app.screen)
            if self.log[-1:] != [name := f"<{type(self.app.screen).__name__}>"]:
                self.log.append(name)

    def move(self):
        rng, draw = self.rng, self.rng.random()
        typing = bool(self.app.screen_stack) and isinstance(self.app.focused, Input | TextArea)
        if draw < 0.04:
            self.resize(*rng.choice([*_SIZES, *[(rng.randint(20, 200), rng.randint(6, 60))] * 4]))
        elif draw < 0.12:
            self.click(rng.randrange(self.app.size.width), rng.randrange(self.app.size.height))
        elif draw < 0.145:
            self.press(rng.choice(_GLOBAL_KEYS))
        elif draw < (0.36 if typing else 0.155):
            word = rng.choice(_WORDS if rng.random() < 0.6 else ["3", "42", "80"])
            self.press(*word, *["enter"] * rng.randrange(2))
        elif draw < (0.62 if typing else 0.35):
            self.press(rng.choice(_PLAIN_KEYS))
        else:
            self.press(*[self.live_key()] * rng.choice([1, 1, 1, 1, 2, 3]))

    def bound(self):
        with suppress(Exception):  # we may look between two screens, as no key would
            return {
                key: (node, binding)
                for key, (node, binding, enabled, _) in self.app.screen.active_bindings.items()
                if enabled and binding.action not in _LEAVING and node is not self.app
            }
        return {}

    def live_key(self):
        """One that is bound just now, and most likely one that has seldom been tried."""
        live = {
            key: ((type(node), binding.action), 1 if binding.id else 0.03)
            for key, (node, binding) in self.bound().items()
        }
        if not live:
            return "enter"
        weights = [weight / (1 + self.tried[action]) for action, weight in live.values()]
        (key,) = self.rng.choices(list(live), weights)
        self.tried[live[key][0]] += 1
        return "enter" if key == "ctrl+c" else key

    def press(self, *keys):
        for key in keys:
            character = key if len(key) == 1 else key_to_character(key)
            self.app.post_message(events.Key("space" if key == " " else key, character))
        self.presses += len(keys)
        self.log += keys

    def resize(self, width, height):
        self.app._driver._size = size = Size(width, height)
        self.app.post_message(events.Resize(size, size))
        self.log.append(f"{width}x{height}")

    def click(self, x, y):
        once = [events.MouseMove, events.MouseDown, events.MouseUp]
        kinds = self.rng.choice([once, once, once * 2, [events.MouseScrollDown]])
        for kind in kinds:
            button = int(kind in once[1:])
            self.app.post_message(kind(None, x, y, 0, 0, button, False, False, False))
        self.log.append(f"{kinds[-1].__name__}*{len(kinds)}@{x},{y}")


def _waiting_tasks():
    lines = []
    for task in asyncio.all_tasks():
        step, places = task.get_coro(), []
        while frame := getattr(step, "cr_frame", None) or getattr(step, "gi_frame", None):
            places.append(f"{Path(frame.f_code.co_filename).stem}:{frame.f_lineno}")
            step = getattr(step, "cr_await", None) or getattr(step, "gi_yieldfrom", None)
        if not any(place.startswith(("_queue", "timer")) for place in places[-3:]):
            lines.append(f"{task.get_name()}: {' '.join(places)}")
    return "\n".join(lines)


async def visit(opening, rng, moves, ways, stay):
    app = WatchedApp(launch_for(opening, rng))
    app.animation_level, began = "none", time.monotonic()
    monkey, faults = Monkey(app, rng, ways, stay), []

    def note(error):
        error = getattr(error, "error", error)  # a worker's
        faults.append("".join(traceback.format_exception(error, limit=-12)))
        faults[-1] += f"The screens: {app._screen_stacks}"

    async def play(_):
        with suppress(TimeoutError):
            await monkey.play(moves)
        loop.call_later(_STUCK_SECONDS, stuck.set)

    loop, stuck = asyncio.get_running_loop(), asyncio.Event()
    loop.set_exception_handler(lambda _, about: note(about.get("exception") or OSError(about)))
    running = asyncio.create_task(app.run_async(headless=True, size=(100, 30), auto_pilot=play))
    await asyncio.wait([running, asyncio.create_task(stuck.wait())], return_when="FIRST_COMPLETED")
    if app._exception:
        note(app._exception)
    if not running.done():
        faults.append(f"The app is stuck, with {app._screen_stacks}:\n{_waiting_tasks()}")
    elif running.exception():
        note(running.exception())
    with Path("visits.jsonl").open("a") as file:
        found = {"opening": opening, "presses": monkey.presses, "last": monkey.log[-70:]}
        found["seconds"] = round(time.monotonic() - began)
        found |= {"faults": faults, "lost": monkey.lost, "reached": sorted(app.reached)}
        print(json.dumps(found), file=file)
    if not running.done():
        sys.exit(0)
    return monkey.moves


def main(port, seed, moves, *openings):
    refused = fence.put_up(int(port))
    note_where_dialogs_are_made()
    for opening in openings:
        rng, left = random.Random(f"{seed} {opening}"), int(moves)
        ways = deque(OPENINGS[opening])
        Preferences().save()  # earlier keys may have chosen an agent that cannot start
        stay = min(60, max(left // (len(ways) or 1), 1))
        while left > 0:  # a participant who leaves closes the app
            left -= max(asyncio.run(visit(opening, rng, left, ways, stay)), 5)
    assert not refused, f"It tried to connect to {refused}"


if __name__ == "__main__":
    main(*sys.argv[1:])
