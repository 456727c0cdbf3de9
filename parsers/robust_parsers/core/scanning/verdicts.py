"""What a call's position says about it, before its body is read."""

from ...formats.spec import JsonCall, RawCode, TaggedArguments
from ..buffer import Reader
from ..calls.builder import CallPrefix, Marker
from ..calls.policy import (
    ACCEPT,
    AFTER_BROKEN_VALUE,
    AFTER_LONG_PROSE,
    Defer,
    Verdict,
    judge_unmarked_call,
)
from ..calls.sentences import is_in_sentence
from ..events import Repair
from ..options import Mode
from ..readers.head import CallHead
from .blocks import MAX_PROSE_AFTER_FENCE, Block, BlockKind
from .context import ScanContext
from .markdown import BACKTICK_IN_LINE


def add_position_repairs(context: ScanContext, prefix: CallPrefix, head: CallHead) -> CallPrefix:
    """Return `prefix` with what its header adds, and the repairs of a call that stands there."""
    syntax, grammar, repairs = head.syntax, context.grammar, set(prefix.repairs)
    has_inner_fence = prefix.has_inner_fence or head.has_fence
    if has_inner_fence or context.blocks.data_fence:
        repairs.add(Repair.FENCE)
    body = head.body or type(syntax.arguments)
    if body not in grammar.native_bodies:
        if context.options.mode is not Mode.FORCED:
            repairs.add(Repair.OTHER_FORMAT)
    elif body is TaggedArguments and not syntax.is_native:
        repairs.add(Repair.TAGS)
    lacks_wrapper = (
        syntax.is_declared
        and syntax.ends
        and not prefix.end_tokens
        and body is type(syntax.arguments)
    )
    shares_wrapper = (
        prefix.end_tokens
        and (prefix.in_list or prefix.marker is not Marker.EXPLICIT)
        and not (syntax.is_declared and syntax.declaration.separator)
    )
    is_forced_json = body is JsonCall and context.options.mode is Mode.FORCED
    if not head.is_exact or (
        (lacks_wrapper or shares_wrapper) and prefix.is_marked and not is_forced_json
    ):
        repairs.add(Repair.TAGS)
    if not prefix.is_marked and not _needs_no_marker(context, head):
        repairs.add(Repair.UNMARKED)
    return prefix._replace(
        has_inner_fence=has_inner_fence,
        is_multiline=prefix.is_multiline or head.is_multiline,
        repairs=frozenset(repairs),
    )


def judge_position(context: ScanContext, prefix: CallPrefix, head: CallHead) -> Reader[Verdict]:
    """Judge a call by the text before it, and resolve the deferred calls that it decides."""
    emitter, blocks, quote = context.emitter, context.blocks, context.blocks.quote
    if not prefix.is_marked:
        if block := quote or blocks.reasoning:
            return block.kind.reject()
        emitter.reject_drafts()
        if not emitter.prose_length and emitter.last_deferred:
            return emitter.last_deferred.verdict
        is_native = _needs_no_marker(context, head)
        verdict = judge_unmarked_call(
            prefix, emitter.recent_prose, emitter.prose_length, context.options, is_native
        )
        if verdict is AFTER_LONG_PROSE and is_native and _is_fenced_list(context, prefix):
            verdict = Defer(MAX_PROSE_AFTER_FENCE, follows_prose=True)
    else:
        if quote and quote.kind is not BlockKind.QUOTATION:
            # Calls that were deferred before the block cannot share the outcome of those in it.
            follows_deferred = (
                emitter.first_deferred and emitter.first_deferred.offset < quote.offset
            )
            if follows_deferred or (yield from _is_mentioned_in_code(context, prefix, head, quote)):
                return quote.kind.reject()
        verdict = blocks.judge_marked_call()
        if verdict is ACCEPT or isinstance(verdict, Defer):
            emitter.prepare_for_marked_call()
    if verdict is ACCEPT and blocks.has_broken_value:
        return AFTER_BROKEN_VALUE
    if verdict is ACCEPT:
        emitter.prepare_for_certain_call()
    return verdict


def _is_mentioned_in_code(
    context: ScanContext, prefix: CallPrefix, head: CallHead, quote: Block
) -> Reader[bool]:
    """Tags inside a line of code are not read: an unclosed value would buffer all later output."""
    if head.body is not TaggedArguments or prefix.is_multiline:
        return False
    if quote.kind is BlockKind.CODE_SPAN and quote.offset == prefix.offset:
        return bool((yield from context.buffer.peek_match(BACKTICK_IN_LINE)))
    return quote.kind is BlockKind.CODE_FENCE and is_in_sentence(prefix.lookbehind)


def _is_fenced_list(context: ScanContext, prefix: CallPrefix) -> bool:
    """Whether the format takes the fence around this call for its marker."""
    return context.grammar.has_fenced_calls and prefix.in_list and bool(context.blocks.data_fence)


def _needs_no_marker(context: ScanContext, head: CallHead) -> bool:
    return head.body in context.grammar.unmarked_bodies or head.body is RawCode
