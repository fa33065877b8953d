"""In the worker: find a model, download it if need be, and load it. None of its code is run."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import huggingface_hub
import torch
import transformers

from calibtui._core.background import OnProgress
from calibtui._core.errors import InputError

_WANTED = ["*.safetensors", "*.json", "*.jinja", "*.txt", "*.model", "*.tiktoken"]
_LOOK_SECONDS = 0.3


def load(name: str, on_progress: OnProgress) -> tuple[Any, Any, str]:
    """The model, its tokenizer, and a name that says which version it is."""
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
    """By the bytes on disk, which holds whichever way the hub's client transfers them."""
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
