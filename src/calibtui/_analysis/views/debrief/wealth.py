"""Wealth through one game, beside what simple policies would have made. It loads no numpy."""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from calibtui._analysis.figure import Axis, Plot, Series, Tone
from calibtui._core.games import VOID, Contract

Point = tuple[float, float]


def wealth_figure(ledgers: Mapping[str, Sequence[Contract]], length: int) -> Plot:
    """Chart each player's wealth, and the policies' on the first player's offers.

    Outcomes that were kept from a player are not used until the game is over.
    """
    players = {name: _settled(contracts) for name, contracts in ledgers.items()}
    over = all(len(contracts) >= length for contracts in players.values())
    paths = {name: _path(own, _played, hindsight=over) for name, own in players.items()}
    tones: dict[Tone, str] = {"auto": "●", "stated": "◆"}
    series = [
        _line(name, "", path, *look)
        for (name, path), look in zip(paths.items(), tones.items(), strict=False)
    ]
    if len(paths) == 2:
        level = sorted(set.intersection(*map(set, paths.values())))
        name = "both" if level[1:] else ""
        series.insert(0, Series(name, *_columns(level), tone="plain", marker="◉"))

    first = next(iter(players.values()), [])
    for name, short_name, policy, tone, marker in _POLICIES:
        path = _path(first, policy, hindsight=over)
        if len(path) > 1 and (policy is _always or len(path) > len(first)):
            series.append(_line(name, short_name, path, tone, marker))
    end = max([length, 1, *(x for one in series for x in one.x)])
    never = Series("never accept", (0, end), (0, 0), "guide", tone="reference", short_name="never")
    offers = [contract.offer for contracts in ledgers.values() for contract in contracts]
    stakes = [stake for offer in offers for stake in (offer.reward, offer.penalty)] or [1.0]
    least, whole = min(stakes) or 1.0, all(float(stake).is_integer() for stake in stakes)
    wealth = Axis("wealth", (-least, least), unit=whole, signed=True)
    return Plot(Axis("contract", (0, end), unit=1), wealth, [*series, never])


def _line(name: str, short_name: str, path: Sequence[Point], tone: Tone, marker: str) -> Series:
    x, y = _columns(path)
    return Series(name, x, y, "line and points", tone=tone, marker=marker, short_name=short_name)


def _columns(path: Sequence[Point]) -> tuple[list[float], list[float]]:
    return [x for x, _ in path], [y for _, y in path]


def _settled(contracts: Sequence[Contract]) -> list[Contract]:
    settled = list(contracts)
    while settled and settled[-1].outcome is None:
        settled.pop()
    return settled


def _played(contract: Contract) -> bool:
    return bool(contract.accepted)


def _own(contract: Contract) -> bool:
    """Accept above break-even. With no forecast, or one exactly there, do as the player did."""
    if contract.probability is None:
        return _played(contract)
    margin = round(contract.probability - contract.offer.break_even, 9)
    return margin > 0 if margin else _played(contract)


def _oracle(contract: Contract) -> bool:
    """Accept whatever is not known to fail, so that an unknown outcome ends the path."""
    return contract.outcome != "fail"


def _always(contract: Contract) -> bool:
    return True


_POLICIES: Sequence[tuple[str, str, Callable[[Contract], bool], Tone, str]] = (
    ("following forecasts", "forecasts", _own, "measured", "○"),
    ("best possible", "best", _oracle, "pass", "☆"),
    ("always accept", "always", _always, "notable", "+"),
)


def _path(
    contracts: Sequence[Contract], accepts: Callable[[Contract], bool], *, hindsight: bool
) -> list[Point]:
    """Return the wealth after each contract, up to the first that needs an unknown outcome."""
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
