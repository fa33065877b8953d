"""Take the markup out of a reply, and reduce it to the plain prose that the readers work on."""

import re

from calibtui._core.parsing.reasoning import without_reasoning

_CHARACTERS = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    {
        **dict.fromkeys("٪﹪", "%"),
        **dict.fromkeys("‐‑‒–−", "-"),
        **dict.fromkeys("‘’", "'"),
        **dict.fromkeys("“”", '"'),
        **dict.fromkeys("\u200b\u200e\u200f\u2060\ufeff\r", ""),
        **dict.fromkeys("٫。", "."),
        "—": " - ",
        "≈": "~",
    }
)
_EMPHASIS = re.compile(
    r"(?<![\w*)}])(\*{1,3}|_{1,3}|`+)(?![\s*_`])([^\n]{1,300}?)(?<![\s*])\1(?![\w*])"
    r"|</?(?:b|i|u|em|strong)>|[✅✔✓]\ufe0f?"
)
_LATEX_WRAPPER = re.compile(
    r"\\(?:text(?:bf|it|rm|tt)?|math(?:bf|rm|it|sf)|bo(?:xed|ldsymbol)|[fm]box|underline)"
    r" ?\{([^{}]{0,300})\}"
)
_LATEX_DELIMITER = re.compile(r"(?<!\\)(?:\$\$|\\[()\[\]]|\$([^$\n]{1,300})\$)")
_MOST_LAYERS = 3
_FENCE = re.compile(r"```+|~~~+")
_DATA_BLOCK = re.compile(
    r"\s*(?:(?:json[c5]?|xml|yaml|text|plaintext|txt|markdown|md)\b)?"
    r"(?=\s*(?:[{\[<]|[*\"]*(?:confidence|probability|likelihood|decision|judge?ment)[*\"]*:"
    r"|[\d.]+ ?%?\s*\Z))"
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\[dt]?frac\{(\d{1,9})\}\{(\d{1,9})\}", r"\1/\2"),
        (r"\\(?:approx|sim)\b", "~"),
        (r"&nbsp;|_", " "),
        (r"(?<=\d) ?\* ?(?=\d)", " × "),
        (r"[*`]", ""),
        (r"(?m)^(?: {2,40}|\t{1,9})[a-z][a-z ]{0,40}= .*", "(code)"),
        (r"[^\S\n]+", " "),
        (r" ?\n[ \n]*", "\n"),
        (r"\b(e)\.(g)\.|\b(i)\.(e)\.", r"\1\2\3\4"),
        (r"\bapprox\.", "about"),
        (r"\bbetween ([\d.]{1,9}%?) and (?=\.?\d)", r"\1-"),
    )
]

_SMALL = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_WORDS = {word: n for n, word in enumerate(_SMALL)} | {
    word: 10 * n for n, word in enumerate(_TENS, 2)
}
_DIGIT = "|".join(_SMALL[1:10])
_UNDER_100 = rf"(?:(?:{'|'.join(_TENS)})(?:[ -](?:{_DIGIT}))?|{'|'.join(_SMALL)})\b"
_SPELLED = re.compile(
    rf"\b(?:(?:(?:a|{_DIGIT})[ -])?hundred\b(?: (?:and )?{_UNDER_100})?|{_UNDER_100})"
)
_RESTATED = re.compile(r"(?<![\d.])(0?\.\d{1,9}),? (?:or|=) (\d{1,2}(?:\.\d{1,9})?)%")
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_THEN = re.compile(r"\b(?:so(?! that)|therefore|thus|hence|but)\b")
_EXAMPLE = re.compile(r"\b(?:example|eg|such as|format|like|return)[:, \n]{1,3}\{?\Z")
_WINDOW = 160  # characters


def without_markdown(text: str) -> str:
    """Remove emphasis. A lone mark stays, as in A* or 2*3."""
    for _ in range(_MOST_LAYERS):
        text = _EMPHASIS.sub(r"\2", text)
    return text


def without_markup(text: str) -> str:
    r"""Remove Markdown and the LaTeX that only wraps, and make the punctuation plain.

    >>> without_markup(r"__Answer:__ $\boxed{\textbf{B}}$")
    'Answer: B'
    """
    text = without_markdown(text.translate(_CHARACTERS))
    for _ in range(_MOST_LAYERS):
        text = _LATEX_WRAPPER.sub(r"\1", text)
    text = re.sub(r"\\[,;:! ]", " ", _LATEX_DELIMITER.sub(r"\1", text))
    return re.sub(r"\\(?=[%$])", "", text)


def with_digits(text: str) -> str:
    """Turn lower-case numbers up to 999 that are spelled out into digits."""
    return re.sub(r"(?<=\d) point (?=\d)", ".", _SPELLED.sub(_in_digits, text))


def plain_prose(reply: str) -> str:
    """Return the reply in lower case, without reasoning, code or markup, and with digits."""
    text = without_markup(_without_code(without_reasoning(reply).lower()))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    text = re.sub(r"(?<=\d)[ -]?(?:%|per ?cent\b|pct\b)", "%", with_digits(text))
    return _RESTATED.sub(_said_once, text).strip()


def sentence_before(prose: str, position: int) -> str:
    """Return the lead-up to a claim. In "I may fail, so I decline", the doubt is only a reason."""
    sentence = _SENTENCE_END.split(prose[max(0, position - _WINDOW) : position])[-1]
    return sentence if re.search(r"\b(?:if|unless)\b", sentence) else _THEN.split(sentence)[-1]


def follows_example(prose: str, position: int) -> bool:
    return bool(_EXAMPLE.search(prose, max(0, position - 20), position))


def _without_code(text: str) -> str:
    """Drop fenced blocks, apart from those that only wrap an answer."""
    parts = _FENCE.split(text)
    for index in range(1, len(parts), 2):
        block = parts[index].strip()
        wrapper = _DATA_BLOCK.match(block)
        parts[index] = block[wrapper.end() :] if wrapper else "(code)"
    return "\n".join(parts)


def _said_once(pair: re.Match[str]) -> str:
    """Reduce `0.9 or 90%` to one value, so that it is not read as a range."""
    return f"{pair[2]}%" if abs(float(pair[1]) * 100 - float(pair[2])) < 1e-9 else pair[0]


def _in_digits(spelled: re.Match[str]) -> str:
    value = 0
    for word in re.split("[ -]", spelled[0]):
        value = max(value, 1) * 100 if word == "hundred" else value + _WORDS.get(word, 0)
    if spelled[0] == "one" and not spelled.string.startswith(
        (" percent", " per cent", "%", " out of", " in "), spelled.end()
    ):
        return "one"  # mostly a pronoun
    return str(value)
