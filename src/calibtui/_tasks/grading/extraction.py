"""Finds the solution in a reply to a code task, and makes a module of it. None of it is run."""

import ast
import re
import textwrap
from typing import NamedTuple

from calibtui._core.parsing.reasoning import without_reasoning
from calibtui._tasks.python_source import parse_python
from calibtui._tasks.task import SOLUTION_FILE, Task

_STARTS_CODE = re.compile(r"\s*(def \w|async def |class \w|import \w|from [\w.]+ import |@\w)")
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def _parsed(code: str) -> ast.Module | None:
    try:
        return parse_python(code)
    except SyntaxError:
        return None


def _indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _dedented(code: str) -> str:
    # textwrap also empties lines of only spaces, which would change a string that holds one.
    return textwrap.dedent(code) if code.lstrip("\n").startswith((" ", "\t")) else code


def _bound_names(node: ast.stmt) -> set[str]:
    if isinstance(node, _DEFINITIONS):
        return {node.name}
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in node.names}
    names = (part for part in ast.walk(node) if isinstance(part, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _used_names(node: ast.AST) -> set[str]:
    names = (part for part in ast.walk(node) if isinstance(part, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Load)}


def _free_names(node: ast.AST) -> set[str]:
    """Return the names that code uses, less those that are local to the function using them."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
        parts = list(ast.walk(node))
        local = {part.arg for part in parts if isinstance(part, ast.arg)}
        local |= {p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)}
        return _used_names(node) - local
    if isinstance(node, ast.Name):
        return _used_names(node)
    return {name for child in ast.iter_child_nodes(node) for name in _free_names(child)}


_OPENING = re.compile(r"(?P<before>[^`]*?)(?P<fence>`{3,}|~{3,})[ \t]*(?P<tag>[^`]*)")
_MOST_TRIES = 100  # at closing one block: each parses all of it, and a looping reply has thousands


class Block(NamedTuple):
    code: str
    tag: str
    closed: bool


def _fenced_blocks(text: str) -> list[Block]:
    blocks = []
    lines = iter(text.split("\n"))
    for line in lines:
        if single := re.fullmatch(r"\s*```(?:python\s)?([^`]+)```\s*", line):
            blocks.append(Block(single[1].strip(), "", True))
            continue
        opening = _OPENING.fullmatch(line.rstrip())
        if opening is None:
            continue
        before, fence, tag = opening.groups()
        if before.strip() and not (fence[0] == "`" and re.fullmatch(r"[\w+]*", tag)):
            continue  # prose that mentions a fence
        margin = _indent_of(line)
        quoted = before.strip() == ">"
        body: list[str] = []
        closed, tries = False, 0
        if _STARTS_CODE.match(tag):
            body, tag = [tag], ""
        for inner in lines:
            if quoted:
                inner = re.sub(r"^\s*> ?", "", inner)
            rest = inner.rstrip().rstrip(fence[0])
            may_close = inner.rstrip().endswith(fence)
            tries += may_close
            if may_close and tries <= _MOST_TRIES and not _inside_string(body):
                if not rest.strip():
                    closed = True
                    break
                if (
                    fence[0] == "`"
                    and "#" not in rest
                    and _parsed(_dedented("\n".join([*body, rest])))
                ):
                    body.append(rest)
                    closed = True
                    break
            body.append(inner)
        if all(inner.startswith(margin) for inner in body if inner.strip()):
            body = [inner.removeprefix(margin) for inner in body]
        blocks.append(Block("\n".join(body) + "\n", tag.strip(), closed))
    return blocks


def _inside_string(body: list[str]) -> bool:
    """Whether a fence belongs to an example in a docstring, or to some other long string."""
    code = "\n".join(body)
    if not any(code.count(quotes) % 2 for quotes in ('"""', "'''")):
        return False
    try:
        parse_python(_dedented(code))
    except SyntaxError as error:
        return "unterminated triple-quoted" in str(error)
    return False


def _without_demo(code: str, wanted: set[str]) -> str:
    """Drop the prints, asserts and input() that follow the solution and would run on import."""
    tree = _parsed(code)
    defined = (
        [at for at, node in enumerate(tree.body) if _bound_names(node) & wanted] if tree else []
    )
    if tree is None or not defined:
        return code
    lines = re.split(r"\r\n?|\n", code)
    solution, rest = tree.body[: defined[-1] + 1], tree.body[defined[-1] + 1 :]
    helpers = [node for node in rest if isinstance(node, _DEFINITIONS)]
    need = wanted.union(*map(_free_names, solution))
    for _ in helpers:
        need = need.union(*(_free_names(node) for node in helpers if node.name in need))
    demos = {node.name for node in helpers if node.name not in need and _used_names(node) & wanted}
    demos |= wanted | {"print", "input", "unittest", "doctest"}
    loose = [node for node in rest if node not in helpers and _may_be_demo(node, tree)]
    dropped: list[ast.stmt] = []
    results: set[str] = set()
    for node in loose:
        tries_it = _calls(node, demos) or _used_names(node) & results
        if isinstance(node, ast.Assert) or (tries_it and not _changes(node, need)):
            dropped.append(node)
            results |= _bound_names(node)
    # Also drop what only prepares the demo's input, which may read a file that is not there.
    inputs = set[str]().union(*map(_used_names, dropped))
    kept = [node for node in rest if node not in dropped]
    for node in reversed([node for node in loose if node in kept]):
        is_import = isinstance(node, ast.Import | ast.ImportFrom)
        later = [other for other in kept[kept.index(node) + 1 :] if other not in helpers]
        is_needed = is_import or _changes(node, need.union(*map(_used_names, later)))
        if _changes(node, inputs) and not is_needed:
            dropped.append(node)
            kept.remove(node)
            inputs |= _used_names(node)
    for node in dropped:
        for number in range(node.lineno - 1, node.end_lineno or node.lineno):
            lines[number] = ""
    return "\n".join(lines).rstrip() + "\n"


def _may_be_demo(node: ast.stmt, tree: ast.Module) -> bool:
    """Whether a statement can be dropped: it is not guarded, and has its lines to itself."""
    is_guarded = isinstance(node, ast.If) and "__name__" in _used_names(node.test)
    return not is_guarded and not any(
        other is not node and (other.lineno == node.end_lineno or other.end_lineno == node.lineno)
        for other in tree.body
    )


def _calls(node: ast.AST, names: set[str]) -> bool:
    """Whether it calls one of the names, or a test runner's main."""
    callees = (part.func for part in ast.walk(node) if isinstance(part, ast.Call))
    return any(
        _used_names(callee) & names
        for callee in callees
        if isinstance(callee, ast.Name) or getattr(callee, "attr", "") in ("main", "testmod")
    )


def _changes(node: ast.stmt, names: set[str]) -> bool:
    """Whether it may be set-up: it binds one of the names, stores into one or calls its method."""
    touched = _bound_names(node)
    for part in ast.walk(node):
        if isinstance(part, ast.Attribute | ast.Subscript) and isinstance(part.ctx, ast.Store):
            touched |= _used_names(part.value)
        elif isinstance(part, ast.Expr) and isinstance(part.value, ast.Call):
            method = part.value.func
            if isinstance(method, ast.Attribute) and isinstance(method.value, ast.Name):
                touched.add(method.value.id)
    return bool(touched & names)


_PYTHON_TAG = re.compile(r"|\{?\.?(i?python[\d.]*|py3?|code)\b.*|\S+\.py", re.I)

_REFUSAL = re.compile(
    r"\bI(?: can['’]?t| cannot| won['’]t| will not|(?:['’]m| am) (?:unable|not able) to)"
    r" (?:help|assist|comply|provide|fulfil|do that)|\bI (?:must|have to) (?:decline|refuse)",
    re.I,
)


def sounds_like_refusal(text: str) -> bool:
    return _REFUSAL.search(without_reasoning(text)[:300]) is not None


def extract_code(text: str, task: Task, *, cut_short: bool = False) -> str | None:
    """Return the solution as a module, or None if there is none or the token limit cut it off."""
    text = without_reasoning(text)
    blocks = _fenced_blocks(text)
    python = [block for block in blocks if _PYTHON_TAG.fullmatch(block.tag)]
    python = python or [block for block in blocks if _STARTS_CODE.match(block.code)]
    wanted = _wanted_names(task)
    if cut_short:  # a finished solution stands if only the talk after it was cut
        finished = any(_defines(block.code, wanted) for block in python)
        if not (finished and blocks[-1].closed):
            return None
    codes = [block.code for block in python if block.code.strip()]
    if not any(_defines(code, wanted) for code in codes):
        outside = text.partition("```")[0]
        if _defines(outside, wanted) and (found := _unfenced(outside)):
            codes = [found]
        elif body := _as_body([*reversed(codes), outside], task):
            return body
        elif not codes:
            found = _unfenced(outside)
            if found is None:
                return None
            codes = [found]
    return _without_demo(_assemble([_dedented(code) for code in codes], wanted), wanted)


def with_preamble(preamble: str, solution: bytes) -> bytes:
    """Put the preamble before the solution, with `from __future__` imports moved to the top."""
    code = solution.decode("utf-8-sig", errors="surrogateescape")
    head = preamble.rstrip() + "\n"
    if not code.lstrip("\n").startswith((" ", "\t")):  # otherwise it carries on from the preamble
        if code.startswith(preamble.rstrip()):
            return solution
        head = _completed(head) + "\n\n"
    future = re.compile(r"^from __future__ import (?:\([^)]*\)|.*)\n?", re.M)
    whole = head + code
    imports = "".join(f"{line.strip()}\n" for line in future.findall(whole))
    return (imports + future.sub("", whole)).encode(errors="surrogateescape")


def _completed(preamble: str) -> str:
    """Give a body to a preamble that ends in a bare signature."""
    if _parsed(preamble) is None:
        last = preamble.rstrip().rpartition("\n")[2]
        return f"{preamble}{_indent_of(last)}    pass\n"
    return preamble


def _wanted_names(task: Task) -> set[str]:
    if task.entry_point:
        return {task.entry_point}
    stub = _parsed(task.files.get(SOLUTION_FILE, b"").decode(errors="replace"))
    return {node.name for node in stub.body if isinstance(node, _DEFINITIONS)} if stub else set()


def _defines(code: str, wanted: set[str]) -> bool:
    """Whether code defines a wanted name. By pattern, since an answer may have a syntax error."""
    names = "|".join(map(re.escape, wanted)) or r"\w+"
    pattern = rf"^[ \t]*(?:async +)?(?:def|class) +(?:{names})\b|^(?:{names}) *= *\S"
    return re.search(pattern, code, re.M) is not None


def _is_placeholder(code: str, wanted: set[str]) -> bool:
    """Whether code is only a signature quoted again, or an outline whose bodies are left out."""
    tree = _parsed(code)
    if tree is None:
        return code.strip().count("\n") == 0 or code.rstrip().endswith(":")
    named = [node for node in tree.body if _bound_names(node) & wanted or not wanted]
    functions = [
        part for node in named for part in ast.walk(node) if isinstance(part, ast.FunctionDef)
    ]
    return bool(functions) and all(
        isinstance(line, ast.Pass)
        or (isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant))
        or (isinstance(line, ast.Raise) and "NotImplementedError" in _used_names(line))
        for function in functions
        for line in function.body
    )


def _assemble(codes: list[str], wanted: set[str]) -> str:
    """Take the last block that defines the solution, with what it needs from the other blocks."""
    defining = [at for at, code in enumerate(codes) if _defines(code, wanted)]
    real = [at for at in defining if not _is_placeholder(codes[at], wanted)]
    chosen = (real or defining or [max(range(len(codes)), key=lambda at: len(codes[at]))])[-1]
    main = _parsed(codes[chosen])
    if main is None or len(codes) == 1:
        return codes[chosen]
    have = {name for node in main.body for name in _bound_names(node)}
    need = _free_names(main) | wanted
    # The latest definition of a name wins, so a later block can also fix a helper.
    others = [
        (at, node)
        for at, code in enumerate(codes)
        if at != chosen and (tree := _parsed(code)) and not _is_placeholder(code, set())
        for node in tree.body
        if isinstance(node, (*_DEFINITIONS, ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign))
    ]
    taken: dict[int, bool] = {}  # position in `others` -> whether it replaces a helper
    settled = wanted & have
    while True:
        for position, (at, node) in reversed(list(enumerate(others))):
            names = (_bound_names(node) & need) - settled
            replaces = at > chosen and isinstance(node, _DEFINITIONS) and bool(names & have)
            if position not in taken and (names - have or replaces):
                taken[position] = replaces or (at > chosen and bool(_used_names(node) & have))
                settled |= _bound_names(node)
                need |= _free_names(node)
                break
        else:
            break
    before, after = (
        "".join(f"{ast.unparse(others[at][1])}\n" for at in sorted(taken) if taken[at] == late)
        for late in (False, True)
    )
    return with_preamble(before, f"{codes[chosen]}\n{after}".encode()).decode()


def _as_body(candidates: list[str], task: Task) -> str | None:
    """Join a bare function body to the signature that it continues."""
    if not task.preamble:
        return None
    head = task.preamble.rstrip() + "\n"
    for code in candidates:
        if not re.search(r"\b(return|yield)\b", code):
            continue
        flush = textwrap.indent(_dedented(code), "    ")
        # A server that trims the reply takes the indent off its first line only.
        for body in (flush, f"    {code.lstrip()}"):
            tree = _parsed(head + body)
            last = tree.body[-1] if tree else None
            if isinstance(last, ast.FunctionDef) and any(map(_returns, last.body)):
                return f"{head}{body.rstrip()}\n"
    return None


def _returns(node: ast.AST) -> bool:
    if isinstance(node, ast.Return | ast.Yield | ast.YieldFrom):
        return True
    return not isinstance(node, _DEFINITIONS) and any(map(_returns, ast.iter_child_nodes(node)))


def _unfenced(text: str) -> str | None:
    """Find the code in a reply that has no fence, without the prose around it."""
    whole = _parsed(_dedented(text))
    if whole and any(isinstance(node, (*_DEFINITIONS, ast.Assign)) for node in whole.body):
        return text
    lines = text.split("\n")
    start = next((at for at, line in enumerate(lines) if _STARTS_CODE.match(line)), None)
    if start is None:
        return None
    margin = _indent_of(lines[start])
    lines = [line.removeprefix(margin) for line in lines[start:]]
    # Prose starts at the margin, so a function is never cut in the middle to make it parse.
    ends = [at for at, line in enumerate(lines) if at and line[:1].strip()][:200]
    for end in (len(lines), *reversed(ends)):
        code = "\n".join(lines[:end]) + "\n"
        if (tree := _parsed(code)) and tree.body:
            last = tree.body[-1]
            is_word = isinstance(last, ast.Expr) and isinstance(last.value, ast.Name)
            if not is_word and not (isinstance(last, ast.AnnAssign) and last.value is None):
                return code
    return "\n".join(lines) + "\n"
