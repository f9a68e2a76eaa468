# /// script
# dependencies = [
#     "langchain-core==1.9.8",
#     "langchain-openai==1.8.11",
#     "langchain==1.7.1",
#     "langfuse==5.4.0",
#     "langgraph==1.3.6",
#     "openai==3.77.0",
# ]
# ///
import os

from langfuse import Langfuse
from langfuse.langchain import CallbackHandler

from tests.senders import scenario
from tests.senders.apps import langgraph

client = Langfuse(
    base_url=os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"], public_key="unused", secret_key="unused"
)
ids = {"langfuse_session_id": scenario.THREAD, "langfuse_user_id": scenario.USER}
langgraph.converse(metadata=ids, callbacks=[CallbackHandler()])
client.shutdown()
