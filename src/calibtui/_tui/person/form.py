"""What every way of answering has in common."""

from collections.abc import Callable

from textual.containers import Vertical
from textual.events import Key
from textual.message import Message

from calibtui._participants.human import Response


class AnswerForm(Vertical):
    """The panel that holds it keeps the time, and listens for its answer."""

    listener: Callable[[Response], None] | None = None  # while its question is open

    class Edited(Message):
        """The draft has changed."""

    @property
    def draft(self) -> str:
        """Unconfirmed work, in a form that this class's constructor takes back."""
        return ""

    def as_it_stands(self) -> Response:
        """The work so far, for when time runs out."""
        raise NotImplementedError

    def take_focus(self) -> None:
        raise NotImplementedError

    def press(self, key: Key) -> bool:
        """Act on a key at once, and say whether it was this form's to act on."""
        return False

    def answer(self, response: Response) -> None:
        listener, self.listener = self.listener, None
        if listener:
            listener(response)
