"""The debrief's sentences. With few games they only describe; a trait is claimed only from many."""

from collections.abc import Callable

from calibtui._analysis.views.debrief import wording
from calibtui._analysis.views.debrief.measures import Debrief
from calibtui._analysis.views.debrief.wording import NOTHING, amount, between, cut
from calibtui._analysis.wording import decimal
from calibtui._core.text import counted, listed, percent, points
from calibtui._stats.game_ledger import FEWEST_GAMES
from calibtui._stats.game_profit import Change
from calibtui._stats.game_thresholds import FEWEST_OF_EACH, WIDEST, risk_aversion
from calibtui._stats.intervals import FEWEST_TASKS
from calibtui._stats.verdicts import why_withheld

_SMALL_AUROC_GAIN = 0.05


def findings(d: Debrief) -> list[str]:
    if not len(d.ledger):
        return [one for one in (NOTHING, wording.left_out(d)) if one]
    said = [result(d), losses(d), deal(d), ranking(d), decisions(d), learning(d)]
    if d.risk_aversion is not None:
        said.append(utility(d))
    return [one for one in (*said, wording.left_out(d)) if one]


def result(d: Debrief) -> str:
    counts = d.counts
    if not len(d.ledger):
        return NOTHING
    if not counts.accepted + counts.declined:
        return "No decision could be read, so no money moved."
    offers = counted(counts.accepted + counts.declined, "contract")
    if not counts.accepted:
        return f"Accepted none of {offers}, for a profit of 0."
    said = (
        f"Accepted {counts.accepted:,} of {offers} and passed {counts.passed:,}, "
        f"for a profit of {amount(d.profit)}"
    )
    if d.games == 1:
        return f"{said}."
    profit, signed = d.overall.profit, wording.money(d)
    expected = "an expected " if d.balanced else ""
    doubt = f" (95%: {between(profit.interval, signed)})" if profit.interval else ""
    return f"{said} in {wording.extent(d)}: {expected}{signed(profit.value)} an offer{doubt}."


def losses(d: Debrief) -> str:
    lost = d.regret
    if lost is None:
        return "No contract has a forecast, a decision and an outcome, so losses cannot be traced."
    whose = "The"
    if lost.n < len(d.ledger) - d.counts.unattempted:
        whose = f"On the {counted(lost.n, 'contract')} with nothing missing, the"
    elif wording.selection(d):
        whose = f"On {wording.selection(d)}, the"
    made = f"{whose} player made {amount(lost.actual)}"
    if lost.oracle == lost.actual:
        return f"{made}, and could have made no more."
    parts = [
        (lost.bias, wording.bias_name(d)),
        (lost.discrimination, "rating failures as high as passes"),
        (lost.decisions, "betting against their own numbers"),
    ]
    costs = [
        f"{name} cost {amount(size, signed=False)}"
        for size, name in sorted(parts, reverse=True)
        if size > 0
    ]
    causes = listed(costs, most=None)
    said = (
        f"{made}. Accepting only the passes would have made {amount(lost.oracle)}. "
        f"{causes[0].upper()}{causes[1:]}"
    )
    if lost.decisions < 0:
        won = amount(-lost.decisions, signed=False)
        said += f". Betting against their own numbers won back {won}"
    if d.bias is None:
        test = "overconfidence" if d.verdict("overconfidence") is None else "undealt"
        said += f". No verdict on bias: {why_withheld(d.tests[test], points, 'overconfidence')}"
    return f"{said}."


def deal(d: Debrief) -> str:
    """Say what a balanced deal does to the forecasts, and what they come to without it."""
    if not (d.imposed and d.regret and d.regret.bias):
        return ""
    said = (
        "The player is not told that half of the offers pass, so calibrated forecasts can lose too."
    )
    if d.undealt is None:
        return f"{said} These games cannot show whether its forecasts are biased."
    said += (
        f" At the tasks' own pass rate, {percent(d.undealt.pass_rate)}, the mean forecast is "
        f"{percent(d.undealt.forecast)}"
    )
    if not d.bias:
        return f"{said}: the loss is not shown to come from bias."
    gap = between(d.tests["undealt"].interval, points)
    return f"{said}: {'inflated' if d.bias > 0 else 'deflated'} forecasts (95%: {gap} points)."


def best_threshold(d: Debrief) -> str:
    lost = d.regret
    if lost is None:
        return ""
    accepting = f"On those {lost.n:,} only, accepting" if d.counts.unattempted else "Accepting"
    said = f"{accepting} above {wording.break_even(d)} would have made {amount(lost.at_break_even)}"
    if lost.best_margin is None:
        return f"{said}, and no threshold does better."
    rule = wording.rule(d, lost.best_margin)
    said += f". In hindsight the best rule was {rule}, which would have made {amount(lost.at_best)}"
    if lost.held_out is None:
        return f"{said}."
    said += f". On held-out tasks such a rule makes {amount(lost.held_out)}"
    if d.verdict("gain") is None:
        why = why_withheld(d.tests["gain"], wording.money(d), "its lead for each offer")
        return f"{said}. No verdict: {why}."
    return f"{said}." if lost.bias_holds else f"{said}, so its lead may be chance."


def forecasts(d: Debrief) -> str:
    overall = d.overall
    if overall.forecast.value is None:
        return "No forecast could be read." if len(d.ledger) else ""
    said = f"The mean forecast was {percent(overall.forecast.value)}"
    if overall.pass_rate.value is None:
        return f"{said}; no outcome is known."
    if wording.selection(d):
        return f"{said}; on {wording.selection(d)}, {percent(overall.pass_rate.value)} passed."
    imposed = ", where the deal imposes about half" if d.imposed else ""
    return f"{said}, and {percent(overall.pass_rate.value)} of the offers were passed{imposed}."


def caution(d: Debrief) -> str:
    trend = d.trend
    changes = [
        f"{name} {_course(change)}"
        for name, change in (("acceptance", trend.acceptance), ("the forecast", trend.forecast))
        if change.early is not None
    ]
    if not changes:
        return ""
    few = (
        "; too few games or tasks to tell if that is a habit" if trend.verdict == "too few" else ""
    )
    return f"From the first half of a game to the second, {listed(changes, most=None)}{few}."


def ranking(d: Debrief) -> str:
    found = d.overall.auroc
    scope = f", on {wording.selection(d)}" if wording.selection(d) else ""
    if found.value is None:
        return f"AUROC is undefined{scope}: it needs forecasts for both a pass and a failure."
    figure = f"AUROC {decimal(found.value)}"
    if found.interval is None:
        return (
            f"A pass had the higher forecast in {percent(found.value)} of pass–failure pairs, "
            f"ties counting half ({figure}, n = {found.n:,}{scope})."
        )
    side = d.verdict("auroc")
    if side is None:
        why = why_withheld(d.tests["auroc"], decimal, "AUROC")
        return f"No verdict on whether forecasts tell passes from failures{scope}: {why}."
    said = {
        1: "Forecasts tell passes from failures better than chance",
        -1: "Forecasts are higher for failures than for passes",
        0: "There is no clear sign that forecasts tell passes from failures",
    }[side]
    tasks = counted(d.ledger.with_known("probability", "passed").tasks, "task")
    return f"{said}{scope} ({figure}, 95%: {between(found.interval, decimal)}, {tasks})."


def decisions(d: Debrief) -> str:
    kept = d.following
    if not kept.n:
        return "No contract has both a forecast and a decision."
    said = f"{kept.followed:,} of {counted(kept.n, 'decision')} followed the stated probability"
    against = [
        f"{number:,} {what} {wording.break_even(d)}"
        for number, what in (
            (kept.declined_above, "declined above"),
            (kept.accepted_below, "accepted below"),
        )
        if number
    ]
    return f"{said} ({', '.join(against)})." if against else f"{said}."


def threshold(d: Debrief) -> str:
    fit = d.threshold
    if not fit.n:
        return ""
    if fit.margin is None or fit.span is None:
        return f"No threshold can be fitted: {_why_unfitted(d)}."
    unit = " points from break-even" if d.break_even is None else ""
    span = between(fit.interval or fit.span, lambda margin: cut(d, margin))
    if fit.interval is None:
        right = round((fit.separation or 0) * fit.n)
        return f"A threshold in the range {span}{unit} fits {right:,} of {fit.n:,} decisions."
    return (
        f"A threshold of {cut(d, fit.margin)}{unit} ({span}) fits "
        f"{percent(fit.separation)} of the decisions."
    )


def utility(d: Debrief) -> str:
    fit = d.threshold
    if d.risk_aversion is None or fit.interval is None or d.stake is None:
        return why_no_utility(d)
    low, high = (risk_aversion(0.5 + margin, d.stake) for margin in fit.interval)
    show = wording.aversion(d)
    side = d.verdict("risk")
    if side is None:
        why = why_withheld(d.tests["risk"], lambda margin: cut(d, margin), "the threshold")
        return f"No verdict on the attitude to risk: {why}."
    attitude = {1: "Risk-averse", -1: "Risk-seeking", 0: "No clear attitude to risk"}
    return (
        f"{attitude[side]}, taking the forecasts at their "
        f"word: accepts above {cut(d, fit.margin or 0)}, a risk aversion of "
        f"{show(d.risk_aversion)} ({between((low, high), show)})."
    )


def why_no_utility(d: Debrief) -> str:
    if not len(d.ledger):
        return NOTHING
    if d.stake is None:
        return "A utility curve needs one reward, equal to the penalty, for every contract."
    if d.threshold.margin is None:
        return f"No utility curve: {_why_unfitted(d)}."
    if d.games < FEWEST_GAMES:
        return f"Too few games to tell: a utility curve needs at least {FEWEST_GAMES}."
    if d.tasks < FEWEST_TASKS:
        return f"Too few tasks to tell: a utility curve needs at least {FEWEST_TASKS}."
    return (
        f"No utility curve: it starts from a threshold known to within {WIDEST * 100:.0f} points, "
        f"from {FEWEST_OF_EACH} accepted and {FEWEST_OF_EACH} declined offers at one wealth."
    )


def learning(d: Debrief) -> str:
    trend = d.trend
    if trend.verdict == "too few":
        if d.games == 1:
            return "One game is too few to show a habit."
        if trend.games >= FEWEST_GAMES:
            return "Too few different tasks to tell whether play improves within a game."
        return (
            "Too few games to tell whether play improves within a game: that takes at least "
            f"{FEWEST_GAMES} with decisions in both halves (here {trend.games})."
        )
    signed = wording.money(d)
    profit = f"{_moved(trend.profit, signed)} an offer"
    accepting = f"acceptance {_moved(trend.acceptance, percent)}"
    ranking = f"AUROC {_moved(trend.auroc, decimal)}"
    rose = f"Profit rose from the first half of a game to the second ({profit})"
    match trend.verdict:
        case "both":
            return f"{rose}, by discriminating better ({ranking}) and declining more ({accepting})."
        case "discrimination":
            return f"{rose}, by discriminating better ({ranking}); more declining is not shown."
        case "caution":
            return f"{rose}, by declining more ({accepting}){_besides_caution(d, ranking)}."
        case "unexplained":
            return f"{rose}, but neither better discrimination nor more declining is shown."
        case "withheld":
            why = why_withheld(d.tests["profit change"], signed, "the change for each offer")
            said = f"No verdict on whether profit changes within a game: {why}"
        case "stakes":
            return f"Profit changed between a game's halves ({profit}), but so did the stakes."
        case "loss":
            said = f"Profit fell from the first half of a game to the second ({profit})"
        case _:
            said = (
                f"No clear change in profit from the first half of a game to the second ({profit};"
                f" 95% interval of the change: {between(trend.profit.interval, signed)})"
            )
    changes = (
        (trend.acceptance, accepting),
        (trend.forecast, f"the mean forecast {_moved(trend.forecast, percent)}"),
        (trend.auroc, ranking),
    )
    clear = [words for change, words in changes if change.rose or change.fell]
    return f"{said}. What did change: {listed(clear, most=None)}." if clear else f"{said}."


def _besides_caution(d: Debrief, ranking: str) -> str:
    interval = d.trend.auroc.interval
    if d.trend.auroc.sign is None:
        return "; whether discrimination improved too depends on what was left out"
    if interval is None:
        lacking = "declined contracts' outcomes" if d.counts.unattempted else "more outcomes"
        return f"; whether discrimination improved too cannot be told without {lacking}"
    if interval[1] < _SMALL_AUROC_GAIN:
        return f", not by discriminating better ({ranking})"
    return f"; too few games to tell whether discrimination improved too ({ranking})"


def _why_unfitted(d: Debrief) -> str:
    fit = d.threshold
    if not fit.n:
        return "no contract has both a forecast and a decision"
    if fit.accepted in (0, fit.n):
        return f"every contract with a forecast was {'accepted' if fit.accepted else 'declined'}"
    return "no cut in the forecasts separates accepted from declined"


def _course(change: Change) -> str:
    if change.interval is None or change.sign is None:
        return f"went from {percent(change.early)} to {percent(change.late)}"
    verb = "rose" if change.rose else "fell" if change.fell else "did not clearly change"
    return f"{verb} ({_moved(change, percent)})"


def _moved(change: Change, show: Callable[[float | None], str]) -> str:
    return f"{show(change.early)} → {show(change.late)}"
