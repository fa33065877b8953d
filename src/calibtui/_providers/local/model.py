"""Downloads and loads a model, and generates its replies. Only the worker process imports it.

None of the code that comes with a model is run.
"""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import huggingface_hub
import jinja2
import torch
import transformers

from calibtui._core.background import OnProgress
from calibtui._core.errors import InputError
from calibtui._providers.base import ProviderError
from calibtui._providers.json_values import Json

_WANTED = ["*.safetensors", "*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken"]
_LOOK_SECONDS = 0.3
_THINK = "<think>"
_TOKENS_WITH_LOGPROBS = 16
_ALTERNATIVES = 20


def load(name: str, on_progress: OnProgress) -> tuple[Any, Any, str]:
    """Return the model, its tokenizer and a name with its version, downloading if need be."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    huggingface_hub.utils.disable_progress_bars()
    if name.startswith(("/", ".", "~")) or Path(name).is_dir():
        folder = Path(name).expanduser()
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}", "Give one with a config.json in it.")
        return *_from_folder(folder, name, on_progress), name
    with suppress(OSError, ValueError, InputError):  # absent, or only half downloaded
        folder = Path(huggingface_hub.snapshot_download(name, local_files_only=True))
        return *_from_folder(folder, name, on_progress), f"{name}@{folder.name[:12]}"
    folder = _download(name, on_progress)
    return *_from_folder(folder, name, on_progress), f"{name}@{folder.name[:12]}"


def _from_folder(folder: Path, name: str, on_progress: OnProgress) -> tuple[Any, Any]:
    on_progress("Loading the model…")
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        if not tokenizer.chat_template:
            raise InputError(f"{name} is not a chat model", "Choose one that is instruction-tuned.")
        model = transformers.AutoModelForCausalLM.from_pretrained(
            folder,
            trust_remote_code=False,
            use_safetensors=True,
            dtype="auto" if accelerator else torch.float32,  # most processors emulate bfloat16
        )
    except (OSError, ValueError, KeyError, ImportError) as error:
        raise InputError(
            f"Cannot load {name} ({str(error).strip().partition(chr(10))[0][:200]})",
            "Choose a chat model with safetensors weights, of a kind that transformers knows.",
        ) from None
    return model.to(accelerator or "cpu").eval(), tokenizer


def _download(name: str, on_progress: OnProgress) -> Path:
    on_progress(f"Looking up {name}…")
    wanted = {"allow_patterns": _WANTED, "ignore_patterns": ["*/*"]}
    try:
        files = huggingface_hub.snapshot_download(name, dry_run=True, **wanted)
        with _reporting(name, sum(file.file_size for file in files), on_progress):
            return Path(huggingface_hub.snapshot_download(name, **wanted))
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        why = str(error).strip().partition("\n")[0][:200]
        raise InputError(
            f"Cannot download {name} ({why})",
            "Check the name, as in local/OWNER/MODEL, and the connection. For a gated model, "
            "accept its terms and set HF_TOKEN.",
        ) from None


@contextmanager
def _reporting(name: str, total: int, on_progress: OnProgress) -> Iterator[None]:
    """Report a download's progress by the bytes on disk, however the hub transfers them."""
    blobs = Path(huggingface_hub.constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}/blobs")
    over = threading.Event()

    def watch() -> None:
        while not over.wait(_LOOK_SECONDS):
            with suppress(OSError):
                done = min(sum(path.stat().st_size for path in blobs.iterdir()), total)
                on_progress(f"Downloading: {done / 1e6:,.0f} of {total / 1e6:,.0f} MB", done, total)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()


class Generator:
    def __init__(self, model: Any, tokenizer: Any, name: str) -> None:
        self._model, self._tokenizer = model, tokenizer
        ends = model.generation_config.eos_token_id
        self._ends = {*(ends if isinstance(ends, list) else [ends]), tokenizer.eos_token_id} - {
            None
        }
        self._context = getattr(model.config.get_text_config(), "max_position_embeddings", 2**20)
        self._cache: Any = None
        self._cached: list[int] = []
        reasons = any(sign in str(tokenizer.chat_template) for sign in (_THINK, "enable_thinking"))
        self.facts = {"model": name, "reasons": reasons, "system": self._takes_system_prompt()}
        self.facts["context"] = self._context

    def reply(self, body: Json, say: Callable[..., None], cancelled: Callable[[], bool]) -> Json:
        """Generate a reply, streaming its text to `say`. Return its stop, usage and logprobs."""
        prompt = self._render(body["messages"], body.get("enable_thinking"))
        ids = self._encode(prompt)
        if len(ids) >= self._context:
            raise ProviderError(
                "context",
                f"The conversation has {len(ids):,} tokens, and the model takes {self._context:,}",
                "Lower the step limit, or use a model with a larger context.",
            )
        if prompt.rstrip().endswith(_THINK):
            say(text=_THINK)
        logits: list[Any] = []

        def keep_logits(module: Any, inputs: Any, output: Any) -> None:
            if body.get("logprobs") and len(logits) < _TOKENS_WITH_LOGPROBS:
                logits.append(output.logits[0, -1].float().clone())  # before any sampling setting

        streamer = transformers.TextStreamer(self._tokenizer, True, skip_special_tokens=True)
        streamer.on_finalized_text = lambda text, stream_end=False: say(text=text)
        torch.manual_seed(body.get("seed", int.from_bytes(os.urandom(7))))
        inputs, reused = torch.tensor([ids], device=self._model.device), self._reuse_cache(ids)
        with self._model.register_forward_hook(keep_logits):
            output = self._model.generate(
                inputs,
                attention_mask=torch.ones_like(inputs),
                past_key_values=self._cache,
                max_new_tokens=min(body["max_tokens"], self._context - len(ids)),
                eos_token_id=sorted(self._ends),
                pad_token_id=min(self._ends),
                streamer=streamer,
                stopping_criteria=[lambda *_, **__: torch.tensor([cancelled()]).to(inputs.device)],
                prefix_allowed_tokens_fn=self._constraint(body.get("choices"), len(ids)),
                return_dict_in_generate=True,
                **_sampling(body),
            )
        self._cache, self._cached = output.past_key_values, output.sequences[0].tolist()
        written = self._cached[len(ids) :]
        return {
            "stop": "end" if written[-1] in self._ends else "length",
            "usage": [len(ids), len(written), reused],
            "logprobs": [
                self._logprobs(token, row)
                for token, row in zip(written, logits, strict=False)
                if token not in self._ends
            ],
        }

    def _render(self, messages: list[Json], thinking: bool | None = None) -> str:
        switch = {} if thinking is None else {"enable_thinking": thinking}
        try:
            return str(
                self._tokenizer.apply_chat_template(
                    messages, tokenize=False, add_generation_prompt=True, **switch
                )
            )
        except jinja2.TemplateError as error:
            cause = f"The model's chat template refuses this conversation ({error})"
            raise ProviderError("request", cause, "Use another model.") from None

    def _takes_system_prompt(self) -> bool:
        """Whether the chat template keeps a system prompt. Some raise an error, or drop it."""
        trial = [{"role": "system", "content": "⟦system⟧"}, {"role": "user", "content": "Hi"}]
        try:
            return "⟦system⟧" in self._render(trial)
        except ProviderError:
            return False

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def _reuse_cache(self, ids: list[int]) -> int:
        """Crop the key-value cache to the prefix shared with this prompt, and return its length.

        A question and the step after it share nearly all of their prompts.
        """
        shared = len(os.path.commonprefix([self._cached[:-1], ids[:-1]]))  # noqa: RUF071
        layers = getattr(self._cache, "layers", ())
        # A sliding window or a recurrent state cannot be wound back.
        if shared and layers and all(type(one) is transformers.DynamicLayer for one in layers):
            if surplus := self._cache.get_seq_length() - shared:
                self._cache.crop(-surplus)
            return shared
        self._cache = None
        return 0

    def _constraint(self, choices: list[str] | None, start: int) -> Callable[..., list[int]] | None:
        """Return a function that allows only the tokens which continue one of the choices."""
        if not choices:
            return None
        following: dict[tuple[int, ...], set[int]] = defaultdict(set)
        for text in choices:
            tokens = [*self._encode(text), min(self._ends)]
            for at, token in enumerate(tokens):
                following[tuple(tokens[:at])].add(token)
        return lambda batch, so_far: sorted(following[tuple(so_far[start:].tolist())] or self._ends)

    def _logprobs(self, token: int, logits: Any) -> list[object]:
        logprobs, decode = torch.log_softmax(logits, -1), self._tokenizer.decode
        values, tokens = (part.tolist() for part in logprobs.topk(_ALTERNATIVES))
        top = [[decode([one]), value] for one, value in zip(tokens, values, strict=True)]
        return [decode([token]), logprobs[token].item(), top]


def _sampling(body: Json) -> Json:
    """Return the sampling options. Where none is asked for, the model's own settings hold."""
    if body.get("temperature") == 0:
        return {"do_sample": False}
    given: Json = {name: float(body[name]) for name in ("temperature", "top_p") if name in body}
    return {**given, "do_sample": True} if given else {}
