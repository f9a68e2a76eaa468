"""Puts questions to an OpenAI-compatible server. One that it cannot answer is left unanswered."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Protocol, TypeVar

import genai_prices
import openai
from pydantic import BaseModel, Field, ValidationError

from tracewatch_common.clock import Clock
from tracewatch_common.database import Database
from tracewatch_common.errors import NotFound, Unavailable
from tracewatch_learning.settings import LearningSettings
from tracewatch_learning.workshop.teacher.prompts import Reply
from tracewatch_learning.workshop.teacher.spend import Spend, add_spend, reserve_call

RETRIES = 2
# Room for a model that thinks before it replies.
MAX_REPLY_TOKENS = 2_000
# After this many failures in a row the teacher rests, so that judging does not wait on it.
FAILURES_BEFORE_REST = 3
REST = timedelta(minutes=1)
LONGEST_REST = timedelta(minutes=15)
NONSENSE = "The teacher's reply is not in the shape asked for, or quotes what the trace never says"

Answer = TypeVar("Answer", bound=Reply)
Checked = TypeVar("Checked", bound=Reply, contravariant=True)


class Question(Protocol[Checked]):
    @property
    def text(self) -> str: ...

    def accepts(self, reply: Checked, /) -> bool: ...


class Unanswered(Exception):
    """The message is shown to users, so it holds nothing that the server said."""


class _Usage(BaseModel):
    prompt_tokens: int = Field(0, ge=0, le=10**9)
    completion_tokens: int = Field(0, ge=0, le=10**9)


class _Message(BaseModel):
    content: str | None = None


class _Choice(BaseModel):
    message: _Message


class _Completion(BaseModel):
    """The client does not check a response's shape, and compatible servers vary."""

    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class Teacher:
    def __init__(self, database: Database, clock: Clock, settings: LearningSettings) -> None:
        self._database = database
        self._clock = clock
        self._model = str(settings.teacher_model)
        self._daily_cap = settings.teacher_daily_cap
        # The client would send what these hold, such as keys and accounts, to any server.
        for name in [name for name in os.environ if name.startswith("OPENAI_")]:
            del os.environ[name]
        self._client = openai.AsyncOpenAI(
            base_url=str(settings.teacher_url),
            api_key=settings.teacher_key.get_secret_value() if settings.teacher_key else "none",
            timeout=settings.teacher_timeout_seconds,
            max_retries=RETRIES,
        )
        self._completions = self._client.chat.completions.with_raw_response
        self._is_priced = _has_price(self._model)
        self._slots = asyncio.Semaphore(settings.teacher_concurrency)
        self._failures = 0
        self._failing_since: datetime | None = None
        self._resting_until = clock()
        self._resting_because = ""

    async def close(self) -> None:
        await self._client.close()

    async def ask(
        self,
        monitor_id: str,
        instructions: str,
        questions: Mapping[str, Question[Answer]],
        shape: type[Answer],
        deadline: float,
    ) -> dict[str, Answer]:
        """The sensible replies that come by `deadline`, a time on the event loop's clock."""
        spend, replies = Spend(), {}

        async def ask_one(key: str) -> None:
            try:
                async with self._slots:
                    await self._admit()
                    replies[key] = await self._hear(instructions, questions[key], shape, spend)
            except Unanswered as cause:
                spend.error = str(cause)

        try:
            async with asyncio.timeout_at(deadline), asyncio.TaskGroup() as group:
                for key in questions:
                    group.create_task(ask_one(key))
        except* TimeoutError:
            spend.error = "The teacher is too slow to read every trace"
            if spend.calls and not replies:
                self._back_off(spend.error)
        except* Unavailable:
            spend.error = "The teacher's calls cannot be counted while the database is down"
        if questions:
            await self.record(monitor_id, spend)
        return replies

    async def record(self, monitor_id: str, spend: Spend) -> None:
        with suppress(NotFound):
            async with self._database.write() as connection:
                await add_spend(connection, monitor_id, spend, self._clock())

    async def _admit(self) -> None:
        now = self._clock()
        if now >= self._resting_until:
            async with self._database.write() as connection:
                if await reserve_call(connection, now, self._daily_cap):
                    return
            self._rest(f"The teacher has made its {self._daily_cap:,} calls for today", REST)
        raise Unanswered(self._resting_because)

    def _rest(self, cause: str, duration: timedelta) -> None:
        self._resting_until, self._resting_because = self._clock() + duration, cause

    def _back_off(self, cause: str) -> None:
        """Rests for as long again as it has been failing."""
        self._failing_since = self._failing_since or self._clock()
        self._rest(cause, min(max(self._clock() - self._failing_since, REST), LONGEST_REST))

    async def _hear(
        self, instructions: str, question: Question[Answer], shape: type[Answer], spend: Spend
    ) -> Answer:
        spend.calls += 1
        try:
            reply = await self._complete(instructions, question.text, shape, spend)
            if not question.accepts(reply):
                raise Unanswered(NONSENSE)
        except Unanswered as cause:
            self._failures += 1
            if self._failures >= FAILURES_BEFORE_REST:
                self._back_off(str(cause))
            raise
        self._failures, self._failing_since = 0, None
        return reply

    async def _complete(
        self, instructions: str, text: str, shape: type[Answer], spend: Spend
    ) -> Answer:
        schema = shape.model_json_schema()
        try:
            response = await self._completions.create(
                model=self._model,
                messages=[
                    {"role": "system", "content": instructions},
                    {"role": "user", "content": text},
                ],
                response_format={
                    "type": "json_schema",
                    "json_schema": {"name": shape.__name__, "schema": schema, "strict": True},
                },
                max_completion_tokens=MAX_REPLY_TOKENS,
            )
            completion = _Completion.model_validate_json(response.http_response.content)
            self._count(completion.usage or _Usage(), spend)
            return shape.model_validate_json(completion.choices[0].message.content or "")
        except openai.APIStatusError as error:
            raise Unanswered(f"The teacher answers with HTTP {error.status_code}") from None
        except openai.APITimeoutError:
            raise Unanswered("The teacher does not answer in time") from None
        except openai.APIError:
            raise Unanswered("The teacher cannot be reached") from None
        except ValidationError:
            raise Unanswered(NONSENSE) from None

    def _count(self, usage: _Usage, spend: Spend) -> None:
        spend.input_tokens += usage.prompt_tokens
        spend.output_tokens += usage.completion_tokens
        if self._is_priced:
            spend.cost_usd = (spend.cost_usd or 0) + _price(self._model, usage)


def _price(model: str, usage: _Usage) -> float:
    tokens = genai_prices.Usage(
        input_tokens=usage.prompt_tokens, output_tokens=usage.completion_tokens
    )
    return float(genai_prices.calc_price(tokens, model).total_price)


def _has_price(model: str) -> bool:
    try:
        _price(model, _Usage())
    except LookupError:
        return False
    return True
