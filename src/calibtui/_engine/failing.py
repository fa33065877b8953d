"""When a provider's failures should stop a run, a game or a study."""

from dataclasses import dataclass

from calibtui._providers.base import HOPELESS_FAULTS

MOST_IN_A_ROW = 3  # each after the provider's own retries


@dataclass
class Failures:
    """One model's errors since it last finished something."""

    in_a_row: int = 0
    latest: str = ""
    hopeless: bool = False

    @property
    def cause(self) -> str:
        """Why nothing more should start, or empty. A success still under way can lift it."""
        if self.hopeless:
            return self.latest
        if self.in_a_row < MOST_IN_A_ROW:
            return ""
        return f"{self.in_a_row} in a row ended in a provider's error. The last: {self.latest}"

    def failed(self, fault: str, why: str, *, again: bool = False) -> None:
        """Count an error. `again` marks work that had failed before.

        That is not counted, or a few tasks that always fail would stop every resumed run before it
        reached the rest. Nor is a task that is too long for the model's context.
        """
        if self.hopeless or not fault:
            return
        self.latest, self.hopeless = why, fault in HOPELESS_FAULTS
        self.in_a_row += not again and fault != "context"

    def succeeded(self) -> None:
        self.in_a_row = 0
