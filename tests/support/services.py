"""The rules of real services, as their documentation and source give them, for a scripted server.

    Server(script, rules=deepseek)

A rule takes the request's body and headers and a function that gives the script's next turn, and
returns what the service would send. No service was called to write these.
"""

import json
import re
from dataclasses import replace

from support.server import Turn, chunk, sse


def rejected(message, status=400, **fields):
    return Turn(status=status, error={"message": message, **fields})


def tokens_in(*parts):
    """A tokenizer that is good enough: short runs of letters, and everything else alone."""
    return len(re.findall(r" ?[A-Za-z]{1,7}|\s+|.", "".join(map(str, parts))))


def chat_tokens(body, messages=None):
    texts = [
        (m.get("content") or "", *(c["function"]["arguments"] for c in m.get("tool_calls", ())))
        for m in (body["messages"] if messages is None else messages)
    ]
    return tokens_in(body.get("tools", "")) + sum(4 + tokens_in(*text) for text in texts)


def claude_page(name, *accepted, max_tokens=128_000, efforts=("xhigh", "max")):
    """The page on which Anthropic says what a model accepts."""
    kinds = ("adaptive", "enabled", "disabled", "between_tools")
    capabilities = {
        "thinking": {"supported": True, "types": {k: {"supported": k in accepted} for k in kinds}},
        "effort": {level: {"supported": level in efforts} for level in ("xhigh", "max")},
    }
    return {f"/v1/models/{name}": {"max_tokens": max_tokens, "capabilities": capabilities}}


def anthropic(*, most=128_000, context=None, needs=20, thinks=False, workspace=None):
    """`needs` is the length of the reply. `thinks` is for a model that does so unless told not."""

    def rule(body, headers, answer):
        limit, prompt = body["max_tokens"], tokens_in(body["messages"])
        if workspace and headers.get("anthropic-workspace-id") != workspace:
            return rejected("anthropic-workspace-id is required when authenticating with this key")
        if limit > most:
            return rejected(
                f"max_tokens: {limit} > {most}, which is the maximum allowed number of output "
                f"tokens for {body['model']}-20250929"
            )
        if context and prompt > context:
            return rejected(f"prompt is too long: {prompt} tokens > {context} maximum")
        if context and prompt + limit > context:
            return rejected(
                f"input length and `max_tokens` exceed context limit: {prompt} + {limit} > "
                f"{context}, decrease input length or `max_tokens` and try again"
            )
        thinking = body.get("thinking", {"type": "adaptive" if thinks else "disabled"})
        turn = replace(answer(), usage=(prompt, min(needs, limit)))
        if thinking["type"] == "adaptive":
            hidden = thinking.get("display") != "summarized"
            turn = replace(turn, reasoning="A summary.", hidden=hidden)
        elif thinking["type"] == "between_tools" and turn.calls:
            turn = replace(turn, reasoning="Reading it now.")
        return replace(turn, stop="length") if needs > limit else turn

    return rule


def ollama(context):
    """Drops the oldest messages but the system prompt until the rest fit (server/prompt.go)."""

    def rule(body, headers, answer):
        system = [m for m in body["messages"] if m["role"] == "system"]
        kept = body["messages"][len(system) :]
        while len(kept) > 1 and chat_tokens(body, system + kept) > context:
            kept = kept[1:]
        read = chat_tokens(body, system + kept)
        rule.dropped.append(len(system + kept) < len(body["messages"]) or read > context)
        turn = answer()
        # One message that is too long alone loses its beginning (llm/llama_server.go).
        return replace(turn, usage=(read if read <= context else context // 2, turn.usage[1]))

    rule.dropped = []
    return rule


def ollama_page(context):
    return {"/api/ps": {"models": [{"name": "scripted:latest", "context_length": context}]}}


def openrouter():
    """Caches Claude's prompts only up to a marked part, and filters what it is sent."""
    cache = set()

    def rule(body, headers, answer):
        if "forbidden topic" in json.dumps(body):
            return rejected(
                f'{body["model"]} requires moderation. Your input was flagged for "violence".',
                403,
                code=403,
                metadata={"reasons": ["violence"], "flagged_input": "forbidden topic"},
            )
        texts, marked = [], []
        for message in body["messages"]:
            content = message["content"]
            parts = content if isinstance(content, list) else [{"text": content or ""}]
            texts.append("".join(part["text"] for part in parts))
            marked += [tuple(texts)] * any("cache_control" in part for part in parts)
        if len(marked) > 4:
            return rejected("A maximum of 4 blocks with cache_control may be provided.")
        prefixes = (tuple(texts[:end]) for end in range(len(texts) + 1))
        cached = max((tokens_in(*one) for one in prefixes if one in cache), default=0)
        cache.update(marked)
        return replace(answer(), usage=(tokens_in(*texts), 20), cached=cached)

    return rule


def deepseek(body, headers, answer):
    if body.get("max_tokens", 1) > 393_216:
        return rejected("Invalid max_tokens value, the valid range of max_tokens is [1, 393216]")
    if body.get("thinking") == {"type": "disabled"}:
        return answer()
    replies = [message for message in body["messages"] if message["role"] == "assistant"]
    if "tools" in body and not all(reply.get("reasoning_content") for reply in replies):
        return rejected("The `reasoning_content` in the thinking mode must be passed back")
    return replace(answer(), reasoning="Hm.")


def gemini(body, headers, answer):
    config = body.get("extra_body", {}).get("google", {}).get("thinking_config", {})
    if config and "reasoning_effort" in body:
        return rejected("Expected one of either `reasoning_effort` or `thinking_config`")
    for message in body["messages"]:
        for call in message.get("tool_calls", ())[:1]:
            signature = call.get("extra_content", {}).get("google", {}).get("thought_signature")
            if signature not in ("signed", "skip_thought_signature_validator"):
                return rejected(
                    "Function call is missing a thought_signature in functionCall parts"
                )
    turn, events = answer(), []
    if turn.status != 200 or turn.raw:
        return turn
    if config.get("include_thoughts"):
        thought = {"extra_content": {"google": {"thought": True}}}
        events += [chunk(content="<thought>Perhaps ", **thought), chunk(content="5%.", **thought)]
    events.append(chunk(content="</thought>" * bool(events) + turn.text))
    for number, (name, arguments) in enumerate(turn.calls):
        call = {"id": f"g{number}", "function": {"name": name, "arguments": json.dumps(arguments)}}
        signed = {"extra_content": {"google": {"thought_signature": "signed"}}}
        events.append(chunk(tool_calls=[call | ({} if number else signed)]))
    # Thinking is in the total alone.
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 150}
    return Turn(raw=sse(*events, chunk("stop") | {"usage": usage}))


def gemini_quota(words, quota, delay="7s"):
    details = [
        {"@type": "google.rpc.QuotaFailure", "violations": [{"quotaId": quota}]},
        {"@type": "google.rpc.RetryInfo", "retryDelay": delay},
    ]
    message = (
        f"You exceeded your current quota, please check your plan and billing details. {words}"
    )
    error = {"code": 429, "message": message, "status": "RESOURCE_EXHAUSTED", "details": details}
    return Turn(status=429, raw=json.dumps([{"error": error}]).encode())


def vertex(body, headers, answer):
    if not body["model"].startswith("google/"):
        return rejected("Malformed publisher model; expected '<publisher>/<model>'.")
    if body.get("reasoning_effort", "low") not in ("minimal", "low", "medium", "high", "max"):
        return rejected("Expected 'reasoning_effort' to be one of: 'high', 'low', 'minimal'.")
    return gemini(body, headers, answer)


def vllm(context, *, tool_parser=True):
    def rule(body, headers, answer):
        prompt, limit = chat_tokens(body), body.get("max_tokens", 0)
        if "tools" in body and body.get("tool_choice") != "none" and not tool_parser:
            return rejected(
                '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser'
            )
        if limit > context:
            return rejected(f"max_tokens={limit} cannot be greater than max_model_len={context}.")
        if prompt + limit > context:  # it stops counting at the first token too many
            return rejected(
                f"This model's maximum context length is {context} tokens. However, you requested "
                f"{limit} output tokens and your prompt contains at least {context + 1 - limit} "
                f"input tokens, for a total of at least {context + 1} tokens."
            )
        return replace(answer(), usage=(prompt, 20))

    return rule


def azure(body, headers, answer):
    """A reasoning model's deployment called "mine", in either of OpenAI's APIs."""
    if body["model"] != "mine":
        return rejected("The deployment does not exist.", 404, code="DeploymentNotFound")
    if unknown := {"chat_template_kwargs", "thinking"} & body.keys():
        return rejected(f"Unknown parameter: '{min(unknown)}'.", param=min(unknown))
    if "max_tokens" in body:
        return rejected("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    if "forbidden topic" in json.dumps(body):
        return rejected("The response was filtered.", code="content_filter", param="prompt")
    if "input" in body:
        return answer()
    # What its filter found comes in events of their own, with no choice or no delta.
    before = {"model": "", "choices": [], "prompt_filter_results": [{"prompt_index": 0}]}
    after = {"model": "", "choices": [{"index": 0, "content_filter_results": {}}]}
    text = chunk("stop", content=answer().text) | {"model": "gpt-6-luna"}
    return Turn(raw=sse(before, text, after))


def bedrock(body, headers, answer):
    if not re.fullmatch(r"(\w+\.)+[\w:-]+", body["model"]):
        return Turn(status=400, raw=b'{"message": "The provided model identifier is invalid."}')
    if "forbidden topic" in json.dumps(body):
        return Turn(stop="refusal")
    if body["model"].startswith("anthropic."):
        return anthropic(most=64_000)(body, headers, answer)
    if "input" in body:
        return answer()
    if body.get("reasoning_effort", "low") not in ("low", "medium", "high"):
        return rejected("reasoning_effort: expected one of `low`, `medium`, `high`")
    turn = answer()  # gpt-oss puts each piece of its reasoning in tags, in the text
    thought = "<reasoning>Perhaps </reasoning><reasoning>5%.</reasoning>"
    return replace(turn, text=thought + turn.text)
