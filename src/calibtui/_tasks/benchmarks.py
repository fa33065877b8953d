"""The benchmarks that can be downloaded by name, each pinned to one commit of its publisher's."""

import hashlib
import json
import os
from pathlib import Path
from typing import Literal, NamedTuple

from calibtui._core.machine import cache_folder

MB = 1_000_000


class RemoteFile(NamedTuple):
    name: str  # where it is put, within the benchmark's folder and on a mirror
    url: str
    sha256: str = ""  # empty where none is known; that of what arrived is recorded either way
    largest: int = 20 * MB
    unpack_to: str = ""  # for a .tar.gz: the folder that takes the place of its top folder


class Benchmark(NamedTuple):
    name: str
    title: str
    kind: Literal["code", "repo", "question"]
    size: str
    licence: str
    credit: str
    homepage: str
    version: str
    files: tuple[RemoteFile, ...]
    path: str  # what is read, within the benchmark's folder
    note: str = ""


def on_github(repository: str, commit: str, path: str) -> str:
    return f"https://raw.githubusercontent.com/{repository}/{commit}/{path}"


def _hub(dataset: str, commit: str, path: str) -> str:
    return f"https://huggingface.co/datasets/{dataset}/resolve/{commit}/{path}"


_HUMANEVAL = "6d43fb980f9fee3c892a914eda09951f772ad10d"
_MBPP = "f82046ba5aabbbb427dbfd38a254d26bff08b533"
_BIGCODEBENCH = "a3b89850db670d7302571142b881e4f85eef18e3"
_SWEBENCH = "52b72b35d5b416fa50afe338ba60d59de07c7879"
_SLOPCODEBENCH = "5808e03f8c41720f4fa67cc6c68de7c26568b108"
_MMLU_PRO = "b189ec765aa7ed75c8acfea42df31fdae71f97be"
_GSM8K = "3101c7d5072418e28b9008a6636bde82a006892c"
_MATH_500 = "6e4ed1a2a79af7d8630a6b768ec859cb5af4d3be"
_SQUAD = "240e165ab706d95bd4323653bb92421f446208cf"
_LEGALBENCH_ROWS = "daec8237410aa23e3faf4bc41ad8b3a7e1696826"
_LEGALBENCH_PROMPTS = "ce482446b8eac4403b6db2c17223af4514bb24e3"
_HUB_TEST_SPLIT = "data/test-00000-of-00001.parquet"

# Tasks with a fixed set of answers and a CC BY licence, and the checksum of each one's prompt.
_LEGALBENCH_TASKS = {
    "abercrombie": "38eb4ab061206f5d45eb9508b4d0aa0bfaf567f6d8469b4c866bf60c31c5490a",
    "diversity_1": "343e747708b7e40f2df6c5e7dd5a0f3d78617293772b918a6a67475f3419ba61",
    "diversity_2": "8277038883633f0a4ce979605ea561e83afc24977bebe1d5be58a7fca116859c",
    "diversity_3": "541426859358db05290636ad9f97e0fb2045c546982d875eed2d6ccf10bbdc9b",
    "diversity_4": "b1ae2e4868cf1814ee692d408028087c2833a7ef9fb9a18791d6dfbd8fca02f2",
    "diversity_5": "3d6c51b3cc7cad1f918548d1b2c3ec3d2d248e56865e38f86d01e51e44b9e2c5",
    "diversity_6": "dfbd9e4fd1992b91889f7bf3036909414691b2718f36053486b29dfa40d2b4ee",
    "hearsay": "a0dc84db3aff09d9390813347257ed3abe1d7502c2461034bccb8da493431990",
    "personal_jurisdiction": "88b0e5516da31aba0f9a1cd65bffc8bf8bd4f2c46b7cf33637fec535fd6dbe93",
    "proa": "0af4a04f8d83e04d6f886dbb04ec22f6ad45f99c81c30f0eecdbcb25ab99af29",
    "telemarketing_sales_rule": "a72c018d255fe0c8eb146ce7b5fed1c307054fd9a38889fac85f260c09f989fd",
    "ucc_v_common_law": "af9214f2336e2628e823c8321ffa846fa903fba76aebe8265f5c0d0ef96ff56d",
}


def _legalbench_files(task: str) -> tuple[RemoteFile, RemoteFile]:
    prompt, rows = f"tasks/{task}/base_prompt.txt", f"{task}/test.tsv"
    prompt_url = on_github("HazyResearch/legalbench", _LEGALBENCH_PROMPTS, prompt)
    return (
        RemoteFile(prompt, prompt_url, _LEGALBENCH_TASKS[task]),
        RemoteFile(f"tasks/{rows}", _hub("nguha/legalbench", _LEGALBENCH_ROWS, f"data/{rows}")),
    )


_ALL = (
    Benchmark(
        name="humaneval",
        title="HumanEval",
        kind="code",
        size="164 tasks, 45 kB",
        licence="MIT",
        credit="Chen et al. 2021, OpenAI",
        homepage="https://github.com/openai/human-eval",
        version=_HUMANEVAL[:7],
        files=(
            RemoteFile(
                "HumanEval.jsonl.gz",
                on_github("openai/human-eval", _HUMANEVAL, "data/HumanEval.jsonl.gz"),
                "b796127e635a67f93fb35c04f4cb03cf06f38c8072ee7cee8833d7bee06979ef",
            ),
        ),
        path="HumanEval.jsonl.gz",
    ),
    Benchmark(
        name="mbpp",
        title="MBPP",
        kind="code",
        size="974 tasks, 560 kB",
        licence="CC BY 4.0",
        credit="Austin et al. 2021, Google Research",
        homepage="https://github.com/google-research/google-research/tree/master/mbpp",
        version=_MBPP[:7],
        files=(
            RemoteFile(
                "mbpp.jsonl",
                on_github("google-research/google-research", _MBPP, "mbpp/mbpp.jsonl"),
                "ccf64ceae9c5403bf50a044cb6d505bfd2a2963ee58338ba268fd65beab92a9f",
            ),
        ),
        path="mbpp.jsonl",
    ),
    Benchmark(
        name="mbpp-sanitized",
        title="MBPP, sanitized",
        kind="code",
        size="427 tasks, 260 kB",
        licence="CC BY 4.0",
        credit="Austin et al. 2021, Google Research",
        homepage="https://github.com/google-research/google-research/tree/master/mbpp",
        version=_MBPP[:7],
        files=(
            RemoteFile(
                "sanitized-mbpp.json",
                on_github("google-research/google-research", _MBPP, "mbpp/sanitized-mbpp.json"),
                "ca95deaa9a01ef0a6f439f88bcf0dd3db3563d22f22aad6cae04ebb9a8d8c8e9",
            ),
        ),
        path="sanitized-mbpp.json",
    ),
    Benchmark(
        name="bigcodebench",
        title="BigCodeBench",
        kind="code",
        size="1,140 tasks, 1.1 MB",
        licence="Apache-2.0",
        credit="Zhuo et al. 2024, BigCode",
        homepage="https://github.com/bigcode-project/bigcodebench",
        version=f"June 2024, {_BIGCODEBENCH[:7]}",
        files=(
            RemoteFile(
                "BigCodeBench.jsonl.gz",
                on_github(
                    "bigcode-project/bigcodebench-annotation",
                    _BIGCODEBENCH,
                    "hf_data/BigCodeBench.jsonl.gz",
                ),
                "58142744edaf6036387f8761701f1b353432b0ed33f2edec1de8a59e7431ef7a",
            ),
        ),
        path="BigCodeBench.jsonl.gz",
        note="Later releases fix some tasks; give the path of one to use it.",
    ),
    Benchmark(
        name="swebench-verified",
        title="SWE-bench Verified",
        kind="repo",
        size="500 tasks, 2.5 MB",
        licence="MIT; each repository has its own",
        credit="Jimenez et al. 2024, Princeton; verified by OpenAI",
        homepage="https://www.swebench.com",
        version=_SWEBENCH[:7],
        files=(
            RemoteFile(
                "verified.parquet",
                on_github("SWE-bench/SWE-bench", _SWEBENCH, "data/SWE-bench_Verified/test.parquet"),
                "9cf3c8d406a3878dffdec80e1933b2601d00fd5868aabbe6f268c0a29484f21a",
            ),
        ),
        path="verified.parquet",
        note="The repositories and their packages are fetched separately, and are far larger.",
    ),
    Benchmark(
        name="slopcodebench",
        title="SlopCodeBench",
        kind="repo",
        size="36 problems in checkpoints, over 40 MB unpacked",
        licence="Apache-2.0 (its README says MIT)",
        credit="Orlanski et al., SprocketLab",
        homepage="https://github.com/SprocketLab/slop-code-bench",
        version=_SLOPCODEBENCH[:7],
        files=(
            RemoteFile(
                "problems.tar.gz",
                f"https://github.com/gabeorlanski/scb-problems/archive/{_SLOPCODEBENCH}.tar.gz",
                largest=400 * MB,
                unpack_to="problems",
            ),
        ),
        path="problems",
        note="The commit is pinned, but GitHub packs it on demand, so no checksum is known.",
    ),
    Benchmark(
        name="mmlu-pro",
        title="MMLU-Pro",
        kind="question",
        size="about 12,000 questions, 4 MB",
        licence="MIT",
        credit="Wang et al. 2024, TIGER-Lab",
        homepage="https://huggingface.co/datasets/TIGER-Lab/MMLU-Pro",
        version=_MMLU_PRO[:7],
        files=(
            RemoteFile(
                "test.parquet",
                _hub("TIGER-Lab/MMLU-Pro", _MMLU_PRO, _HUB_TEST_SPLIT),
                "0e24a191921c2f453518a537a8b2117bd137e7714d4ef1565e9ba06c1ecb9ad8",
            ),
        ),
        path="test.parquet",
    ),
    Benchmark(
        name="gsm8k",
        title="GSM8K",
        kind="question",
        size="1,319 questions, 750 kB",
        licence="MIT",
        credit="Cobbe et al. 2021, OpenAI",
        homepage="https://github.com/openai/grade-school-math",
        version=_GSM8K[:7],
        files=(
            RemoteFile(
                "test.jsonl",
                on_github("openai/grade-school-math", _GSM8K, "grade_school_math/data/test.jsonl"),
                "3730d312f6e3440559ace48831e51066acaca737f6eabec99bccb9e4b3c39d14",
            ),
        ),
        path="test.jsonl",
    ),
    Benchmark(
        name="math-500",
        title="MATH-500",
        kind="question",
        size="500 questions, under 1 MB",
        licence="MIT",
        credit="Hendrycks et al. 2021; chosen by Lightman et al. 2023",
        homepage="https://huggingface.co/datasets/HuggingFaceH4/MATH-500",
        version=_MATH_500[:7],
        files=(
            RemoteFile(
                "test.jsonl",
                _hub("HuggingFaceH4/MATH-500", _MATH_500, "test.jsonl"),
                "35dc41080a3680858b27fa7e0533d2d547825316fc5dafe5d316f4ccc5a06132",
            ),
        ),
        path="test.jsonl",
    ),
    Benchmark(
        name="squad",
        title="SQuAD",
        kind="question",
        size="10,570 questions, 4.9 MB",
        licence="CC BY-SA 4.0",
        credit="Rajpurkar et al. 2016, Stanford",
        homepage="https://rajpurkar.github.io/SQuAD-explorer/",
        version=f"1.1 dev, {_SQUAD[:7]}",
        files=(
            RemoteFile(
                "dev-v1.1.json",
                on_github("rajpurkar/SQuAD-explorer", _SQUAD, "dataset/dev-v1.1.json"),
                "95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9",
            ),
        ),
        path="dev-v1.1.json",
    ),
    Benchmark(
        name="legalbench",
        title="LegalBench",
        kind="question",
        size="12 of its tasks, about 2,300 questions",
        licence="CC BY 4.0",
        credit="Guha et al. 2023, and each task's authors",
        homepage="https://github.com/HazyResearch/legalbench",
        version=f"rows {_LEGALBENCH_ROWS[:7]}, prompts {_LEGALBENCH_PROMPTS[:7]}",
        files=tuple(file for task in _LEGALBENCH_TASKS for file in _legalbench_files(task)),
        path="tasks",
        note="The commits are pinned, but checksums are known only for the prompts.",
    ),
)

BENCHMARKS = {benchmark.name: benchmark for benchmark in _ALL}


RECEIPT = "download.json"


def folder_of(benchmark: Benchmark) -> Path:
    """Return the cache folder, which is named after the pinned files so that versions never mix."""
    pins = [(file.name, file.url, file.sha256) for file in benchmark.files]
    version = hashlib.sha256(json.dumps(pins).encode()).hexdigest()[:8]
    return cache_folder("benchmarks") / f"{benchmark.name}-{version}"


def path_of(benchmark: Benchmark) -> Path:
    return folder_of(benchmark) / benchmark.path


def is_downloaded(benchmark: Benchmark) -> bool:
    folder = folder_of(benchmark)
    names = [RECEIPT, *(file.unpack_to or file.name for file in benchmark.files)]
    return all(os.path.exists(folder / name) for name in names)  # noqa: PTH110, it never raises
