# /// script
# dependencies = [
#     "logfire==6.3.0",
#     "openai==3.77.0",
#     "pydantic-ai-slim[openai]==2.85.0",
# ]
# ///
import asyncio

import logfire
from pydantic_ai import DeferredToolRequests

from tests.senders import scenario
from tests.senders.apps.pydantic_ai import answer, support

logfire.configure(send_to_logfire=False, console=False)
logfire.instrument_pydantic_ai()
support.tool_plain(requires_approval=True)(scenario.cancel_subscription)


async def converse():
    output, history = None, []
    for turn in scenario.turns([*scenario.BASIC_TURNS, scenario.PAUSED, scenario.RESUMED]):
        resumed = turn.number == scenario.RESUMED
        output, history = await answer(
            turn,
            message_history=history,
            conversation_id=scenario.THREAD,
            metadata={"user_id": scenario.USER, **scenario.METADATA},
            output_type=[str, DeferredToolRequests],
            deferred_tool_results=output.build_results(approve_all=True) if resumed else None,
        )
        if isinstance(output, str):
            turn.reply = output


asyncio.run(converse())
