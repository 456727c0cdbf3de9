"""An HTTP client for the server at the given URL. It uses no proxy and follows no redirect."""

import json
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import httpx

from robust_parsers.cli.inputs import Json
from robust_parsers.cli.terminal import UserError, print_progress

_CONNECT_TIMEOUT_SECONDS = 10
_MAX_ERROR_LENGTH = 400
DEFAULT_MAX_TOKENS = 2048
# The fields of a request that change its prompt.
_TEMPLATE_FIELDS = (
    *("chat_template", "chat_template_kwargs", "reasoning_effort", "documents"),
    "add_special_tokens",
)
_GREETING = {"role": "user", "content": "Hello."}


class ServerResponseError(UserError):
    """The server returned an error or a malformed response."""


class ServerTimeoutError(UserError):
    """The server accepted a request, and did not respond within the timeout."""


@dataclass(slots=True)
class Reply:
    """One chat completion, assembled from a complete message or from deltas."""

    content: str = ""
    reasoning: str = ""
    calls: dict[int, dict[str, str]] = field(default_factory=dict)  # id, name and arguments
    token_ids: list[int] = field(default_factory=list)
    finish_reason: str | None = None
    stop_reason: str | int | None = None  # the stop string or stop token id, if one matched
    prompt_tokens: int | None = None
    prompt_token_ids: list[int] = field(default_factory=list)

    def merge(self, body: Json) -> None:
        self.prompt_tokens = (body.get("usage") or {}).get("prompt_tokens", self.prompt_tokens)
        self.prompt_token_ids = body.get("prompt_token_ids") or self.prompt_token_ids
        for choice in body["choices"][:1]:
            self.stop_reason = choice.get("stop_reason", self.stop_reason)
            message = choice.get("message") or choice.get("delta") or {}
            self.content += message.get("content") or ""
            self.reasoning += message.get("reasoning") or message.get("reasoning_content") or ""
            self.token_ids += choice.get("token_ids") or []
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            for position, part in enumerate(message.get("tool_calls") or []):
                empty_call = {"id": "", "name": "", "arguments": ""}
                call = self.calls.setdefault(part.get("index", position), empty_call)
                call["id"] = part.get("id") or call["id"]
                for key in ("name", "arguments"):
                    call[key] += (part.get("function") or {}).get(key) or ""


class Client:
    def __init__(self, url: str, model: str | None, api_key: str | None, timeout: float) -> None:
        self._api_key = (api_key or "").strip()
        # The HTTP library's own error message would quote the key.
        if not (self._api_key.isascii() and self._api_key.isprintable()):
            raise UserError("the API key contains a character that cannot be sent in a header")
        self.url = _get_base_url(url)
        self._http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {self._api_key}"} if self._api_key else {},
            timeout=httpx.Timeout(timeout, connect=min(timeout, _CONNECT_TIMEOUT_SECONDS)),
            verify=ssl.create_default_context(),
            trust_env=False,
        )
        with self._catch_malformed_response("v1/models"):
            cards = {card["id"]: card for card in self._send_request("v1/models").json()["data"]}
            if model is None and len(cards) == 1:
                (model,) = cards
            if model not in cards:
                raise UserError(f"choose a --model that {self.url} serves: {', '.join(cards)}")
            self.model: str = str(model)
            self.context_length: int = int(cards[model].get("max_model_len") or 0)

    def request_completion(self, messages: list[Json], **fields: Any) -> Reply:
        if (limit := fields["max_tokens"]) > 1:
            print_progress(f"Waiting for a reply of up to {limit:,} tokens...")
        reply = Reply()
        with self._catch_malformed_response("v1/chat/completions"):
            data = self._send_request("v1/chat/completions", messages=messages, **fields).content
            bodies = re.findall(rb"(?m)^data: ?(\{.*)", data) if fields.get("stream") else [data]
            for body in map(json.loads, bodies):
                if "error" in body:
                    raise ServerResponseError(
                        f"the server reported an error: {self._extract_error_message(body)}"
                    )
                reply.merge(body)
        return reply

    def request_token_ids(self, messages: list[Json], **fields: Any) -> Reply:
        """Return a reply with its token ids, which no parser of the server changes."""
        # vLLM omits the ids if the reasoning is excluded.
        fields |= {"return_token_ids": True, "include_reasoning": True}
        reply = self.request_completion(messages, **fields)
        # Older versions report `tool_calls` also at the token limit.
        if reply.finish_reason == "tool_calls" and len(reply.token_ids) >= fields["max_tokens"]:
            reply.finish_reason = "length"
        return reply

    def detokenize(self, token_ids: list[int]) -> str:
        """Return the text of `token_ids`, with its special tokens."""
        with self._catch_malformed_response("detokenize"):
            return str(self._send_request("detokenize", tokens=token_ids).json()["prompt"])

    def accepts_auto_tool_choice(self, tools: list[Json]) -> bool:
        try:
            self.count_prompt_tokens([_GREETING], tools=tools, tool_choice="auto")
        except ServerResponseError as error:
            if "auto-tool-choice" not in error.message:
                raise
            return False
        return True

    def count_prompt_tokens(self, messages: list[Json], **fields: Any) -> int | None:
        return self.request_completion(messages, max_tokens=1, **fields).prompt_tokens

    def ignores_tools(self, tools: list[Json], tool_choice: str, **fields: Any) -> bool:
        """Return whether the prompt has the same token count with and without `tools`."""
        count = self.count_prompt_tokens(
            [_GREETING], tools=tools, tool_choice=tool_choice, **fields
        )
        return bool(count) and count == self.count_prompt_tokens([_GREETING], **fields)

    def render_prompt(self, messages: list[Json], tools: list[Json], **fields: Any) -> str:
        """Return the prompt that the chat template renders."""
        with self._catch_malformed_response("tokenize"):
            response = self._send_request("tokenize", messages=messages, tools=tools, **fields)
            return self.detokenize(response.json()["tokens"])

    def render_history(self, messages: list[Json], tools: list[Json], **fields: Any) -> str:
        """Return the prompt for `messages` with calls, which /tokenize rejects on Mistral."""
        fields |= {"tools": tools, "tool_choice": "none", "max_tokens": 1}
        token_ids = self.request_token_ids(messages, **fields).prompt_token_ids
        if not token_ids:
            raise ServerResponseError(f"{self.url} ignores return_token_ids")
        return self.detokenize(token_ids)

    def _send_request(self, path: str, **fields: Any) -> httpx.Response:
        try:
            if fields:
                body = json.dumps({"model": self.model} | fields)
                headers = {"Content-Type": "application/json"}
                response = self._http.post(path, content=body, headers=headers)
            else:
                response = self._http.get(path)
        except httpx.ReadTimeout:
            fix = "raise --timeout" + " or lower --max-tokens" * bool(fields)
            raise ServerTimeoutError(f"{self.url} timed out: {fix}") from None
        except httpx.HTTPError as error:
            raise UserError(f"cannot reach {self.url}: {error}") from None
        if response.status_code == httpx.codes.UNAUTHORIZED:
            cause = "rejected the API key" if self._api_key else "needs an API key"
            raise ServerResponseError(
                f"{self.url} {cause}: set ROBUST_PARSERS_API_KEY or --api-key"
            )
        if not response.is_success:
            try:
                cause = self._extract_error_message(response.json())
            except ValueError:
                cause = response.reason_phrase
            raise ServerResponseError(
                f"{self.url}/{path} returned HTTP {response.status_code}: {cause}"
            )
        return response

    def _extract_error_message(self, body: object) -> str:
        match body:
            case {"error": inner} | {"message": inner} | {"detail": inner}:
                return self._extract_error_message(inner)
        text = str(body).replace(self._api_key, "***") if self._api_key else str(body)
        return text[:_MAX_ERROR_LENGTH]

    @contextmanager
    def _catch_malformed_response(self, path: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ServerResponseError(
                f"{self.url}/{path} returned no OpenAI-compatible response"
            ) from None


def get_template_fields(fields: Json) -> Json:
    return {name: fields[name] for name in _TEMPLATE_FIELDS if name in fields}


def _get_base_url(url: str) -> str:
    """Return `url` without the API's paths. Errors never quote `url`, which may contain a key."""
    try:
        parsed = httpx.URL(url if "://" in url else f"http://{url}")
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise UserError("the URL is not valid: give one such as http://127.0.0.1:8000")
    if parsed.userinfo or parsed.query:
        raise UserError("the URL must have no password or query: pass a key with --api-key")
    return re.sub(r"(/v1(/chat/completions|/models)?)?/*$", "", str(parsed), count=1)
