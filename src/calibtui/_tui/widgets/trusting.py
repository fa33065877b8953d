"""The dialog that asks whether a key may go to an address that the user did not choose."""

from calibtui._providers.trust import Question
from calibtui._tui.widgets.dialogs import Form


class TrustDialog(Form[bool]):
    """It opens on Cancel, since the enter that began the work may be pressed twice."""

    AUTO_FOCUS = "#cancel"

    def __init__(self, question: Question) -> None:
        about = f"{question.text}\n\nIf you trust it, you will not be asked again."
        super().__init__("Trust this address?", (), lambda _: True, about=about, verb="Trust")
