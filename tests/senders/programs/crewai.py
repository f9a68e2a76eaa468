# /// script
# dependencies = [
#     "crewai==1.15.56",
#     "openinference-instrumentation-crewai==1.1.21",
#     "openinference-instrumentation-openai==0.1.81",
#     "opentelemetry-exporter-otlp-proto-http==1.46.2",
#     "opentelemetry-sdk==1.46.2",
# ]
# ///
from crewai import Agent, Crew, Task
from crewai.tools import tool
from openinference.instrumentation.crewai import CrewAIInstrumentor
from openinference.instrumentation.openai import OpenAIInstrumentor

from tests.senders import scenario
from tests.senders.apps import otel

otel.export_traces()
CrewAIInstrumentor().instrument()
# CrewAI's instrumentor leaves the model calls to the provider's.
OpenAIInstrumentor().instrument()


def new_agent(role, prompt, tools, **options):
    tools = [tool(function) for function in tools]
    return Agent(
        role=role, goal="Help.", backstory=prompt, llm=scenario.MODEL, tools=tools, **options
    )


billing = new_agent("billing", scenario.BILLING_PROMPT, [scenario.find_invoice])
support = new_agent(
    "support",
    scenario.SUPPORT_PROMPT,
    [scenario.find_order, scenario.issue_refund],
    allow_delegation=True,
)
# A crew has no chat history, so an application puts it in the task.
task = Task(
    description="The conversation so far:\n{history}\nAnswer the customer: {message}",
    expected_output="A short reply.",
    agent=support,
)
history = ""
for turn in scenario.turns(scenario.BASIC_TURNS, supplied=["agent"]):
    streamed = turn.number == scenario.STREAMED
    crew = Crew(agents=[support, billing], tasks=[task], stream=streamed)
    output = crew.kickoff(inputs={"history": history, "message": turn.user})
    if streamed:
        list(output)
        output = output.result
    turn.reply = output.raw
    history += f"Customer: {turn.user}\nYou: {turn.reply}\n"
