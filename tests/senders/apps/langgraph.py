"""The scenario in LangGraph, for each instrumentation to trace."""

from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call
from langchain.messages import ToolMessage
from langchain.tools import ToolRuntime, tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from tests.senders import scenario

# LangChain asks for a stream's usage by default, but only at OpenAI's own address.
model = ChatOpenAI(model=scenario.MODEL, stream_usage=True)


@wrap_tool_call
def handle_tool_errors(request, handler):
    try:
        return handler(request)
    except RuntimeError as error:
        return ToolMessage(f"Tool error: {error}", tool_call_id=request.tool_call["id"])


def new_agent(name, prompt, tools, middleware=(), **options):
    middleware = [handle_tool_errors, *middleware]
    return create_agent(
        model, tools, system_prompt=prompt, name=name, middleware=middleware, **options
    )


@tool
def ask_billing(request: str) -> str:
    """Ask the billing agent."""
    billing = new_agent("billing", scenario.BILLING_PROMPT, [scenario.find_invoice])
    result = billing.invoke({"messages": [{"role": "user", "content": request}]})
    return result["messages"][-1].content


@tool
def transfer_to_shipping(runtime: ToolRuntime) -> Command:
    """Transfer the customer to the shipping agent."""
    done = ToolMessage("Transferred to shipping", tool_call_id=runtime.tool_call_id)
    update = {"messages": [runtime.state["messages"][-1], done]}
    return Command(goto="shipping", update=update, graph=Command.PARENT)


def new_team():
    """A handoff needs a graph around the agents."""
    support = new_agent("support", scenario.SUPPORT_PROMPT, [transfer_to_shipping])
    shipping = new_agent("shipping", scenario.SHIPPING_PROMPT, [scenario.reschedule_delivery])
    graph = StateGraph(AgentState)
    graph.add_node("support", support, destinations=("shipping",))
    graph.add_node("shipping", shipping)
    graph.add_edge(START, "support")
    return graph.compile()


def converse(metadata=None, **config):
    support = new_agent(
        "support",
        scenario.SUPPORT_PROMPT,
        [scenario.find_order, scenario.issue_refund, ask_billing, scenario.cancel_subscription],
        [HumanInTheLoopMiddleware({"cancel_subscription": True})],
        checkpointer=InMemorySaver(),
    )
    config["configurable"] = {"thread_id": scenario.THREAD}
    config["metadata"] = {**(metadata or {"user_id": scenario.USER}), **scenario.METADATA}
    history = []
    for turn in scenario.turns():
        said = [{"role": "user", "content": turn.user}]
        match turn.number:
            case scenario.STREAMED:
                chunks = support.stream({"messages": said}, config, stream_mode="messages")
                turn.reply = "".join(chunk.text for chunk, _ in chunks)
                history = support.get_state(config).values["messages"]
                continue
            case scenario.HANDOFF:
                result = new_team().invoke({"messages": history + said}, config)
            case scenario.PAUSED:
                # The team has no checkpointer, so its messages join the thread here.
                missed = result["messages"][len(history) :]
                result = support.invoke({"messages": missed + said}, config)
            case scenario.RESUMED:
                approval = Command(resume={"decisions": [{"type": "approve"}]})
                result = support.invoke(approval, config)
            case _:
                result = support.invoke({"messages": said}, config)
        if "__interrupt__" not in result:
            turn.reply = result["messages"][-1].content
