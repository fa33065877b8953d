"""Signal-detection figures for yes/no judgements."""

from calibtui._analysis.figure import Axis, Plot, Series
from calibtui._analysis.measures import scored_parts, tested, units_of
from calibtui._analysis.panel import Answer, Options, Panel, Row, Table
from calibtui._analysis.views import comparing
from calibtui._analysis.wording import basis, decimal, heading, nothing
from calibtui._core.text import percent
from calibtui._forecasts.frame import Frame
from calibtui._forecasts.tally import is_binary
from calibtui._stats.influence import Finding
from calibtui._stats.signal_detection import Detection, detection


def _answer(frame: Frame, options: Options) -> Answer:
    judged = frame.take(frame.where(is_binary))
    parts = scored_parts(judged, options.by)
    if not parts:
        reason = "This needs yes/no judgements. Ask for them with --scale yes-no."
        return nothing(frame, reason if len(frame.scored) else "")

    def d_prime(rows: Frame) -> Finding:
        found = _detection(rows).d_prime
        return found.finding(options.intervals) if found else Finding()

    lines, records, findings, points = [], [], [], []
    for part in parts:
        rows, found = part.scored, _detection(part.scored)
        criterion = found.criterion.finding(options.intervals) if found.criterion else Finding()
        hits, alarms = found.hit_rate, found.false_alarm_rate
        findings.append(tested(d_prime, options, part.frame))
        cells = [part.title, f"{rows.episodes:,}", percent(hits.value), percent(alarms.value)]
        cells += [*comparing.cells(findings[-1]), comparing.cells(criterion, comparing.signed)[0]]
        lines.append(Row(cells, rows.rows))
        figures = {"hit_rate": hits, "false_alarm_rate": alarms, "criterion": criterion}
        records.append(
            comparing.record(part.keys, n=rows.episodes, d_prime=findings[-1], **figures)
        )
        if hits.value is not None and alarms.value is not None:
            points.append((alarms.value, hits.value, hits.interval, part.title))
    if not points:
        return nothing(judged, "This needs a pass and a failure in one group.")
    x, y, spans, names = zip(*points, strict=True)
    sentence = comparing.verdict(
        [part.title for part in parts],
        findings,
        options.intervals,
        up="A yes comes more often with a pass than with a failure for {}.",
        down="A yes comes more often with a failure than with a pass for {}.",
        neither="A yes is not clearly more or less common with a pass than with a failure.",
        undefined="it takes a pass and a failure, and a yes and a no",
        show=decimal,
        name="d′",
    )
    return Answer(
        Plot(
            Axis("false alarms: failures with a yes", (0, 1), percent=True),
            Axis("hits: passes with a yes", (0, 1), percent=True),
            [Series("", x, y, intervals=spans if len(x) <= 12 else (), labels=names)],
            diagonal=True,
        ),
        Table((heading(options.by), "n", "hits", "false alarms", "d′", "95%", "criterion"), lines),
        sentence,
        [
            *basis(judged),
            "d′ is 0 for guessing. A criterion below 0 leans to yes, as it should where most pass.",
            *comparing.corrected(findings),
        ],
        {"groups": records},
    )


def _detection(rows: Frame) -> Detection:
    return detection(rows.probability > 0.5, rows.passed, units_of(rows))


PANEL = Panel(
    "Detection",
    "Hits against false alarms, for yes/no judgements",
    "The hit rate is the share of passes that got a yes, and the false-alarm rate the share of"
    " failures. d′ is the distance between the two as normal deviates, and the criterion is minus"
    " their mean. Each cell gets half a count, so both stay finite. A yes is no claim of"
    " certainty, so these judgements have no ECE and no overconfidence.",
    _answer,
)
