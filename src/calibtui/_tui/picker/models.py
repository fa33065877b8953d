"""The rows of the model list: what is ready, and how to enable the rest."""

from dataclasses import dataclass, field

from calibtui._core.episode import SIMULATED_PREFIX, is_simulated
from calibtui._core.errors import to_install
from calibtui._lab.models import (
    LOCAL,
    PRESETS,
    SIMULATIONS,
    ModelInfo,
    provider_of,
    without_credentials,
)
from calibtui._tui.widgets.lists import Choice, matching


def is_provider_row(value: str) -> bool:
    return value.removesuffix("/") in PRESETS


@dataclass
class ModelList:
    recent: list[str]
    base_urls: dict[str, str]
    listed: dict[str, list[ModelInfo]] = field(default_factory=dict)  # by the provider's API

    def choices(self, typed: str) -> list[Choice[str]]:
        typed = typed.strip()
        providers = sorted(PRESETS, key=lambda name: not self._is_set_up(name))
        names = [
            *self.recent,
            *(f"{name}/" for name in providers if self._is_set_up(name)),
            *(SIMULATED_PREFIX + name for name in SIMULATIONS),
            *(f"{name}/" for name in providers),
        ]
        notes = {}
        for provider in providers if typed else ():
            suggested = [ModelInfo(model) for model in PRESETS[provider].suggested]
            for model in self.listed.get(provider, suggested):
                names.append(f"{provider}/{model.id}")
                notes[names[-1]] = model.note
        if self.listed.get(typed.removesuffix("/")):
            names = [name for name in names if name != typed]
        rows = [self._row(name, notes.get(name, "")) for name in dict.fromkeys(names)]
        found = matching(rows, typed)
        if typed.partition("/")[2] and all(row.value != typed for row in found):
            found.append(Choice(typed, typed, "use as typed"))
        return found

    def readiness(self, participant: str) -> tuple[bool, str]:
        provider = provider_of(participant)
        if is_simulated(participant):
            return True, "simulated"
        if provider not in PRESETS:
            return False, "unknown provider"
        return PRESETS[provider].readiness(self.base_urls.get(provider))

    def describe(self, participant: str) -> str:
        """A sentence on the highlighted row."""
        provider = provider_of(participant)
        if is_simulated(participant):
            traits = SIMULATIONS.get(participant.removeprefix(SIMULATED_PREFIX))
            if traits is None:
                return "A simulation, such as sim/skill=0.6,bias=0.2,noise=0.05."
            return (
                f"Simulated, with no key: skill {traits.skill:g}, bias {traits.bias:+g}, "
                f"noise {traits.noise:g}."
            )
        if provider not in PRESETS:
            return f"Write a model as PROVIDER/ID, with one of sim, {', '.join(PRESETS)}."
        preset = PRESETS[provider]
        ready, note = self.readiness(participant)
        if provider == LOCAL:
            about = "Runs on this machine. Type local/OWNER/MODEL from the Hub, or local/./FOLDER."
            if not is_provider_row(participant):
                about = f"{participant.partition('/')[2]} runs here, downloaded first if need be."
            return about if ready else f"Needs PyTorch. {to_install('local')}, and restart."
        url = preset.chosen_url(self.base_urls.get(provider))
        if not url:
            return f"{preset.title}: press enter to give its address."
        if not ready:
            return f"{preset.title}: {note} in the environment or in .env, then start again."
        action = " Enter lists its models." if is_provider_row(participant) else ""
        return f"{preset.title} at {without_credentials(url) or 'no valid address'}.{action}"

    def _is_set_up(self, provider: str) -> bool:
        return self.readiness(f"{provider}/")[0] and not PRESETS[provider].local

    def _row(self, name: str, note: str) -> Choice[str]:
        ready, status = self.readiness(name)
        label = f"{name}…" if is_provider_row(name) else name
        if is_simulated(name):
            return Choice(name, label, "✔ simulated", "good")
        if provider_of(name) == LOCAL:
            return Choice(name, label, *(("✔ no key", "good") if ready else ("○ to install",)))
        if not ready:
            return Choice(name, label, f"○ {status}")
        if note or (provider_of(name) not in self.listed and PRESETS[provider_of(name)].local):
            return Choice(name, label, note or "○ if running")
        return Choice(
            name, label, "✔ ready" if not is_provider_row(name) else f"✔ {status}", "good"
        )
