"""Shows what a monitor would find before it exists. Nothing is stored, and no LLM is asked."""

import asyncio

from tracewatch.learning.v1 import judge_pb2
from tracewatch.learning.v1.learning_pb2 import PreviewJudgeRequest, PreviewJudgeResponse
from tracewatch_learning.accuracy import estimate_share
from tracewatch_learning.judging import (
    ENOUGH_RETAINED,
    Encoder,
    Example,
    Features,
    Judge,
    assess,
    learn,
)
from tracewatch_learning.registry import Agent
from tracewatch_learning.workshop.feature_store import FeatureStore
from tracewatch_learning.workshop.messages import can_only_suspect, to_words
from tracewatch_learning.workshop.verdicts import explained_verdicts


class Previewer:
    def __init__(self, encoder: Encoder, features: FeatureStore) -> None:
        self._encoder = encoder
        self._features = features
        # Each takes a core for a second or so, and judging must not queue behind many.
        self._turn = asyncio.Lock()

    async def first_impression(self, message: judge_pb2.Words) -> judge_pb2.JudgeStatus:
        """What can be said of a monitor from its words alone."""
        words = to_words(message)
        judge = await asyncio.to_thread(learn, self._encoder, words)
        return judge_pb2.JudgeStatus(can_only_suspect=can_only_suspect(judge), advice=judge.advice)

    async def preview(self, request: PreviewJudgeRequest) -> PreviewJudgeResponse:
        agent, words = Agent(request.project_id, request.agent_name), to_words(request.words)
        async with self._turn:
            sample = await self._features.sample(agent, ENOUGH_RETAINED)
            examples = await self._examples(agent, request)
            judge = await asyncio.to_thread(
                learn, self._encoder, words, list(sample.values()), examples
            )
            fits = await asyncio.to_thread(_fits_surest_first, judge, sample)
            count = min(request.limit, len(fits))
            spread = [fits[index * len(fits) // count] for index in range(count)]
            verdicts = await explained_verdicts(self._features, agent, judge, spread)
        return PreviewJudgeResponse(
            verdicts=[verdict for verdict in verdicts if verdict.fits],
            traces_sampled=len(sample),
            fit_count=len(fits),
            rate=estimate_share(len(fits), len(sample)),
            can_only_suspect=can_only_suspect(judge),
            advice=judge.advice,
        )

    async def _examples(self, agent: Agent, request: PreviewJudgeRequest) -> list[Example]:
        answers = {answer.trace_id: answer for answer in request.examples}
        found = await self._features.get(agent, dict.fromkeys(answers, 0))
        return [
            Example(found[id_], each.fits, each.occurrence if each.HasField("occurrence") else None)
            for id_, each in answers.items()
            if id_ in found
        ]


def _fits_surest_first(judge: Judge, sample: dict[str, Features]) -> list[str]:
    if not sample:
        return []
    (verdicts,) = assess([judge], list(sample.values()))
    scores = {id_: each.score for id_, each in zip(sample, verdicts, strict=True) if each.fits}
    return sorted(scores, key=scores.__getitem__, reverse=True)
