"""Parses the many shapes of a server's error, classifies it, and explains it in one line."""

import json
import re
import time
from collections.abc import Mapping, Sequence
from email.utils import parsedate_to_datetime
from typing import Any

from calibtui._core.errors import did_you_mean
from calibtui._providers.base import PASSING_FAULTS, Fault, ProviderError
from calibtui._providers.endpoint import Endpoint
from calibtui._providers.json_values import clean, dig

_CONTEXT = (
    r"context[ _](length|window|size|limit)|exceed_context|maximum (context|model|prompt) length"
    r"|(prompt|input) is too long|input token count|request_too_large|model token limit"
    r"|reduce the length of the messages|prompt tokens.{0,20}exceed|prompt exceeds max"
    r"|range of input length|`inputs` tokens|max_tokens must be at least 1, got -"
)
# The server's own trouble, which it describes in the same words. The last is llama.cpp's, when
# requests that run together have filled its cache.
_NOT_CONTEXT = (
    r"rate[_ -]limit|per min|memory|failed to (load|create|init)|context size has been exceeded"
)
_CREDIT = r"insufficient[_ ](quota|credits|balance|funds)|credit balance|billing_|usage limits"
_QUOTA = r"\blimit: 0\b|per.?day|daily (quota|limit)"  # waiting a minute does not help
_ABOVE_RATE_LIMIT = r"request too large for .*per min"  # nor does it here
_WORKSPACE = r"anthropic-workspace-id|workspace.{0,60}not found"
_KEY = (
    r"authentication_error|invalid[_ ](x-)?api[_ -]key|api key not valid|valid api key"
    r"|data_residency_mismatch"
)
_MODEL = (
    r"model_not_found|(unknown|invalid|no such) model|not a valid model|no endpoints found for"
    r"|\bmodels?\b\S* ?\S* (is |was )?(not found|does not exist)|^model: "
    r"|DeploymentNotFound|model identifier is invalid|supported on this route"
)
_BUSY = r"overloaded|rate[_ -]limit|too_many_requests|throttl"
_BLOCKED = (
    r"\b(bio|cyber)_policy|policy_violation|content_filter\b|content filtering policy"
    r"|(prompt|input|content) was flagged|flagged_input|^request blocked|content exists risk"
)
_UNREADABLE_CALL = r"tool_use_failed|malformed_function_call|(parsing|to parse) tool call"
_DELAY = r"(retry in |'retryDelay': ')(\d+(\.\d+)?)s"
STALLED = "stalled"
_MOST_READ = 20_000  # characters of a message


class Failure(Exception):
    """One attempt failed. The status is None if nothing answered, 200 if the stream went wrong."""

    def __init__(
        self,
        status: int | None,
        message: str,
        *,
        code: str = "",
        param: str = "",
        retry_after: float | None = None,
        connected: bool = True,
    ) -> None:
        super().__init__(status)  # the message may hold a key, so tracebacks do not get it
        self.status = status
        self.message = " ".join(clean(message[:_MOST_READ]).split())
        self.code = code
        self.param = param
        self.retry_after = retry_after
        self.connected = connected

    def says(self, pattern: str) -> bool:
        return bool(re.search(pattern, f"{self.message} {self.code} {self.param}", re.IGNORECASE))

    @property
    def out_of_credit(self) -> bool:
        return self.status == 402 or self.says(_CREDIT)

    @property
    def out_of_quota(self) -> bool:
        return self.status in (200, 429) and self.says(_QUOTA)

    @property
    def blocked(self) -> bool:
        """Whether the provider's filter refused this conversation, and would take another."""
        # OpenRouter calls a malformed request invalid_prompt too, but never in these words.
        by_openai = "invalid_prompt" in self.code and (
            self.status == 200 or self.says("^invalid prompt|policy|safety")
        )
        refused = self.status in (200, 400, 403) and (by_openai or self.says(_BLOCKED))
        return refused and not self.says(_CONTEXT)

    @property
    def unreadable_call(self) -> bool:
        """Whether the model wrote a tool call that the server could not parse."""
        return self.says(_UNREADABLE_CALL)

    @property
    def fault(self) -> Fault:
        if self.status is None:
            return "unreachable"
        if self.out_of_credit or self.out_of_quota or self.says(_WORKSPACE):
            return "key"
        if self.says(_ABOVE_RATE_LIMIT):
            return "request"
        if self.status in (429, 529):
            return "busy"
        if self.says(_CONTEXT) and not self.says(_NOT_CONTEXT):
            return "context"
        if self.status in (401, 403) or self.says(_KEY):
            return "key"
        if self.says(_MODEL):
            return "model"
        if self.status == 200:
            return "busy" if self.says(_BUSY) else "stream"
        return "busy" if self.status in (408, 409) or self.status >= 500 else "request"

    @property
    def transient(self) -> bool:
        return self.fault in PASSING_FAULTS

    @property
    def throttled(self) -> bool:
        return self.status in (429, 529) or self.says(_BUSY)

    @property
    def may_be_billed(self) -> bool:
        """Whether the attempt may have been charged for.

        A refusal is free. But behind a gateway that fails, a model may have done the work.
        """
        if self.status is None:
            return self.connected
        return self.status in (200, 408, 499) or (
            self.status >= 500 and self.status not in (501, 503, 529)
        )

    def quote(self, endpoint: Endpoint) -> str:
        """Return the server's message, shortened and with no key or control character in it."""
        words = "".join(filter(str.isprintable, endpoint.scrub(self.message[:5000])))
        return words if len(words) <= 240 else words[:239] + "…"


class Abandoned(Failure):
    """We closed the stream. It is not tried again, which could cost as much or take as long."""

    def __init__(self, why: str, code: str = "") -> None:
        super().__init__(200, why, code=code)

    @property
    def transient(self) -> bool:
        return False


def from_body(status: int, body: Any, headers: Mapping[str, str] | None = None) -> Failure:
    """Read an error body, given as text or as decoded JSON."""
    if isinstance(body, str):
        try:
            body = json.loads(body)
        except (ValueError, RecursionError):
            body = re.sub(r"<[^<>]*>", " ", body[:5000]) if "<html" in body.lower() else body
    if isinstance(body, list) and body:  # Gemini wraps its error in a list
        body = body[0]
    error = (body.get("error") or body) if isinstance(body, dict) else body
    if not isinstance(error, dict):
        error = {"message": error}
    message = str(error.get("message") or error.get("detail") or "")
    codes = [error.get("type"), error.get("code"), dig(error, "metadata", "error_type")]
    if raw := dig(error, "metadata", "raw"):
        message += f": {raw}"  # OpenRouter keeps the upstream cause here
    if dig(error, "metadata", "flagged_input"):
        codes.append("flagged_input")
    details = str(error.get("details", ""))[:_MOST_READ]  # Google's quotas and delay
    codes += re.findall(r"'quotaId': '([^']+)", details)
    code = " ".join(map(str, filter(None, codes)))
    wait = _retry_after(headers or {})
    if wait is None and (delay := re.search(_DELAY, f"{message[:_MOST_READ]} {details}")):
        wait = float(delay[2])
    return Failure(
        status,
        message.strip() or code or "no reason given",
        code=code,
        param=str(error.get("param") or ""),
        retry_after=wait,
    )


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None


def explain(
    failure: Failure, endpoint: Endpoint, model: str = "", known: Sequence[str] = ()
) -> ProviderError:
    """Turn a failure into an error that says what happened and what to do next."""
    preset, fault, said = endpoint.preset, failure.fault, failure.quote(endpoint)
    who = preset.title if endpoint.official else f"The server at {endpoint.url}"
    check_url = f"check --base-url or {preset.url_variable}"
    variable = endpoint.key_variable or next(iter(preset.key_variables), "the key")
    if fault == "unreachable":
        cause = f"Cannot reach {endpoint.url} ({said})"
        hint = "Check your connection." if endpoint.official else f"Start it, or {check_url}."
    elif failure.out_of_credit:
        cause = f"{who} says the account is out of credit or quota ({said})"
        hint = f"Add credit, or put another account's key in {variable}."
    elif failure.out_of_quota:
        cause = (
            f"{who} has no quota left for {model or 'this key'} today, or gives it none ({said})"
        )
        hint = "Try again tomorrow, move the account to a paid tier, or pick another model."
    elif failure.says(_WORKSPACE):
        cause = f"{who} needs to know which workspace this key acts in ({said})"
        hint = f"Set {preset.workspace_variable} to the id, wrkspc_…, of one that it may use."
    elif failure.says(_ABOVE_RATE_LIMIT):
        cause = f"{who} allows this account fewer tokens a minute than one request needs ({said})"
        hint = "Raise the account's rate limit, or pick another model."
    elif failure.code == STALLED:
        cause = f"{who} has stalled ({said})"
        hint = "Try again. If the model is only slow, raise CALIBTUI_STALL_SECONDS."
    elif fault == "key":
        cause = f"{who} {'refused the key' if endpoint.key else 'wants a key'} ({said})"
        hint = f"Set {variable} to a valid key that may use this model."
    elif fault == "context":
        cause = f"The conversation no longer fits the context of {model} ({said})"
        hint = "Lower the step limit, or use a model or a server setting with a larger context."
    elif fault == "model":
        cause = f"{who} has no model {model} ({said})"
        pull = f"Run `ollama pull {model}`, or pick" if preset.name == "ollama" else "Pick"
        some = f", such as {', '.join(known[:3])}" if known else ""
        hint = f"{did_you_mean(model, known)}{pull} one that it lists{some}."
    elif failure.status == 429:
        cause = f"{who} is limiting the rate of requests ({said})"
        hint = "Wait a little and try again, or lower --concurrency."
    elif fault == "busy":
        cause = f"{who} is overloaded or failing (HTTP {failure.status}: {said})"
        hint = "Try again in a little while."
    elif fault == "stream":
        cause = f"{who} did not finish its reply ({said})"
        hint = f"Try again; if it goes on, read the server's log or {check_url}."
    elif failure.status in (404, 405) or (failure.status or 0) < 400:
        cause = f"{who} does not serve this API (HTTP {failure.status}: {said})"
        hint = f"Check the provider and the model's name, and {check_url}."
    else:
        cause = f"{who} rejected the request (HTTP {failure.status}: {said})"
        hint = "Change the setting that it names, or pick another model."
    return ProviderError(fault, cause, hint)
