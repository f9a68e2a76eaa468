from dataclasses import dataclass, field

from tracewatch_learning.judging import Encoder, Example, Features, Judge, Words, learn


@dataclass(slots=True)
class Material:
    """What one judge is learned from. Traces are keyed by id."""

    encoder: Encoder
    words: Words
    retained: dict[str, Features]
    answers: dict[str, Example]  # Users', oldest first.
    labels: dict[str, Example] = field(default_factory=dict)  # The teacher's.
    proposed_checks: list[str] = field(default_factory=list)

    @property
    def examples(self) -> dict[str, Example]:
        """A user's answer overrules the teacher's label."""
        unanswered = {id_: label for id_, label in self.labels.items() if id_ not in self.answers}
        return unanswered | self.answers

    def learn(self) -> Judge:
        retained, examples = list(self.retained.values()), list(self.examples.values())
        return learn(self.encoder, self.words, retained, examples, self.proposed_checks)
