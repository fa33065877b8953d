"""Wealth through one game, beside what simple policies would have made of the same offers."""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace
from rich.text import Text

from calibtui._core.games import Contract
from calibtui._core.text import one_line
from calibtui._render.canvas import Point
from calibtui._render.chart import Trace, line_chart
from calibtui._render.palette import Palette

VOID = ("error", "interrupted", "ungraded")


def baselines(contracts: Sequence[Contract]) -> dict[str, float | None]:
    """The profit of `always`, `never`, `own` and `oracle`; None where an outcome is unknown."""
    settled = _settled(contracts)
    paths = {name: _path(settled, policy, hindsight=True) for name, policy in _POLICIES.items()}
    return {name: path[-1][1] if len(path) > len(settled) else None for name, path in paths.items()}


def wealth_chart(
    ledgers: Mapping[str, Sequence[Contract]],
    length: int,
    width: int,
    height: int,
    palette: Palette,
) -> Text:
    """The baselines are the first player's. Outcomes kept from a player wait for the end."""
    players = {name: _settled(contracts) for name, contracts in ledgers.items()}
    over = all(len(contracts) >= length for contracts in players.values())
    room = max(4, (width - 6) // 2 if width >= 60 else 10)
    looks = zip(players.items(), "●◆", (palette.primary, palette.confidence), strict=False)
    traces = [
        Trace(one_line(name, room), marker, colour, _path(contracts, _played, hindsight=over))
        for (name, contracts), marker, colour in looks
    ]
    if len(traces) == 2:
        level = [point for point in traces[0].points if point in traces[1].points]
        traces.insert(0, Trace("both" if level[1:] else "", "◉", palette.text, level, line=""))

    first = next(iter(players.values()), [])
    for name, label, marker, colour in (
        ("own", "own odds" if width < 60 else "own probability", "○", palette.measured),
        ("oracle", "oracle", "☆", palette.good),
        ("always", "always" if width < 60 else "always accept", "+", palette.warning),
    ):
        path = _path(first, _POLICIES[name], hindsight=over)
        if len(path) > 1 and (name == "always" or len(path) > len(first)):
            traces.append(Trace(label, marker, colour, path))
    end = max([length, 1, *(x for trace in traces for x, _ in trace.points)])
    never = "never" if width < 60 else "never accept"
    traces.append(Trace(never, "┄", palette.muted, [(0, 0), (end, 0)], line="┄", marked=False))
    offers = [contract.offer for contracts in ledgers.values() for contract in contracts]
    stakes = [stake for offer in offers for stake in (offer.reward, offer.penalty)] or [1.0]
    least = min(stakes) or 1.0
    whole = all(float(stake).is_integer() for stake in stakes)
    return line_chart(
        traces,
        (0, end),
        (),
        width,
        height,
        palette,
        y_range=(-least, least),
        finest=(1, whole),
        axes="↑ wealth  → contract" if height >= 14 else "",
    )


def _settled(contracts: Sequence[Contract]) -> list[Contract]:
    settled = list(contracts)
    while settled and settled[-1].outcome is None:
        settled.pop()
    return settled


def _played(contract: Contract) -> bool:
    return bool(contract.accepted)


def _own(contract: Contract) -> bool:
    """With no forecast, or one exactly at break-even, the player's decision stands."""
    if contract.probability is None:
        return _played(contract)
    margin = round(contract.probability - contract.offer.break_even, 9)
    return margin > 0 if margin else _played(contract)


_POLICIES: dict[str, Callable[[Contract], bool]] = {
    "always": lambda contract: True,
    "never": lambda contract: False,
    "own": _own,
    # It takes whatever is not known to fail, so an unknown outcome ends its path.
    "oracle": lambda contract: contract.outcome != "fail",
}


def _path(
    contracts: Sequence[Contract], accepts: Callable[[Contract], bool], *, hindsight: bool
) -> list[Point]:
    """Wealth after each contract, up to the first whose outcome is needed and unknown."""
    path: list[Point] = [(0, 0.0)]
    for contract in contracts:
        if contract.hindsight and not hindsight and not contract.accepted:
            contract = replace(contract, outcome="unattempted")
        wealth = path[-1][1]
        if contract.outcome not in VOID and accepts(contract):
            if contract.outcome not in ("pass", "fail"):
                break
            offer = contract.offer
            wealth += offer.reward if contract.outcome == "pass" else -offer.penalty
        path.append((contract.offer.position, round(wealth, 9)))
    return path
