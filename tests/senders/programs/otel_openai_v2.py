# /// script
# dependencies = [
#     "httpx==0.29.0",  # The instrumentor imports it without declaring it.
#     "openai==3.77.0",
#     "opentelemetry-exporter-otlp-proto-http==1.45.2",
#     "opentelemetry-instrumentation-openai-v2==2.4b0",
#     "opentelemetry-sdk==1.45.2",
#     "opentelemetry-util-genai==0.4b0",  # The instrumentor fails to import with 1.x.
# ]
# ///
import inspect
import json

from openai import OpenAI
from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor

from tests.senders import scenario
from tests.senders.apps import otel

otel.export_traces()
otel.export_logs()
OpenAIInstrumentor().instrument()
client = OpenAI()
FUNCTIONS = {each.__name__: each for each in (scenario.find_order, scenario.issue_refund)}


def describe(name, function):
    properties = {each: {"type": "string"} for each in inspect.signature(function).parameters}
    parameters = {"type": "object", "properties": properties}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def run(function):
    try:
        return json.dumps(FUNCTIONS[function.name](**json.loads(function.arguments)))
    except RuntimeError as error:
        return f"Error: {error}"


def answer(messages):
    tools = [describe(name, function) for name, function in FUNCTIONS.items()]
    while True:
        response = client.chat.completions.create(
            model=scenario.MODEL, messages=messages, tools=tools
        )
        message = response.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.to_dict())
        for call in message.tool_calls:
            result = run(call.function)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def stream(messages):
    chunks = client.chat.completions.create(model=scenario.MODEL, messages=messages, stream=True)
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


history = [{"role": "system", "content": scenario.SUPPORT_PROMPT}]
for turn in scenario.turns([scenario.ORDER, scenario.REFUND, scenario.STREAMED], supplied=[]):
    history.append({"role": "user", "content": turn.user})
    turn.reply = stream(history) if turn.number == scenario.STREAMED else answer(history)
    history.append({"role": "assistant", "content": turn.reply})
