"""Whether confidence is self-knowledge, or only tracks the difficulty that everyone shares.

Adapted from Moran & Whiting, "LLMs Show No Signs Of Individuated Metacognition".
"""

from dataclasses import replace

from calibtui._analysis.panel import View
from calibtui._analysis.views.shared import factors, replies
from calibtui._analysis.views.shared.self_knowledge import CONSENSUS, PAIRS, VERDICT

_CROSSED = (VERDICT, CONSENSUS, *factors.PANELS, PAIRS)

VIEW = View(
    "shared",
    "Is it self-knowledge, or shared difficulty?",
    (*(replace(panel, conditions="pooled") for panel in _CROSSED), *replies.PANELS),
)
