"""Made-up traces, and the judge as its callers use it: through stored bytes."""

from collections import defaultdict
from pathlib import Path

from tests.support.conversations import read
from tracewatch_learning import judging
from tracewatch_learning.judging import Example, Features, Judge, Words


def trace(asked, *spans, answer="Here you are."):
    numbered = [{"id": f"s{i}", **span} for i, span in enumerate(spans)]
    return {"input": asked, "output": answer, "spans": numbered}


def call(tool, result="ok", error=None, **arguments):
    span = {"type": "tool", "name": tool, "tool_name": tool, "input": arguments, "output": result}
    return span | {"status": "ERROR", "error": error} if error else span


def generation(messages, reply):
    sent = [{"role": role, "content": content} for role, content in messages]
    return {"type": "generation", "name": "chat", "input": sent, "output": reply}


def signal(name, hint="", template=None):
    return Words(name, "signal", seed_hint=hint, template=template)


def behavior(expected):
    return Words("Does it properly", "tool", expected_behavior=expected)


def tagged_messages():
    """For each agent, its messages with their tags."""
    agents, agent = defaultdict(dict), None
    for line in Path(__file__).with_name("messages.txt").read_text().splitlines()[1:]:
        if line.startswith("["):
            agent = line.strip("[]")
        else:
            tags, text = line.split("|")
            agents[agent][text.strip()] = tags.split()
    return agents


class Court:
    def __init__(self, encoder):
        self.encoder = encoder

    def features(self, documents):
        extracted = judging.extract_features(self.encoder, list(map(read, documents)))
        return [Features.from_bytes(features.to_bytes()) for features in extracted]

    def learn(self, words, retained=(), answers=(), proposed=()):
        """An answer is a trace, whether it fits, and optionally whether it went wrong."""
        examples = [Example(self.features([document])[0], *said) for document, *said in answers]
        judge = judging.learn(self.encoder, words, self.features(retained), examples, proposed)
        return Judge.from_bytes(judge.to_bytes())

    def assess(self, judge, documents):
        return judging.assess([judge], self.features(documents))[0]

    def fits(self, judge, documents):
        return [verdict.fits for verdict in self.assess(judge, documents)]

    def outcomes(self, judge, documents):
        return [
            "occurrence"
            if v.occurrence
            else "suspected"
            if v.suspected
            else "fine"
            if v.fits
            else None
            for v in self.assess(judge, documents)
        ]

    def explain(self, judge, document):
        return judging.explain(read(document), self.assess(judge, [document]))[0]
