"""The judge: learns a monitor from its words and corrections, then judges traces.

A pure, synchronous and CPU-bound library. Every function may be called from several threads.

    encoder = load_encoder(folder, cache)           # or EncoderUnavailableError, saying why
    features = extract_features(encoder, traces)    # once per trace, for all monitors
    judge = learn(encoder, words, retained, examples)
    verdicts = assess([judge, ...], features)       # verdicts[judge][trace]; needs no text
    explanations = explain(trace, verdicts_of_that_trace)
    positions = choose_for_review(judge, features, limit, reviewed)

A trace is given as the conversation that analytics reads in it. Features hold vectors and hashes
but no text, so they may outlive their trace. Features and judges are stored with `to_bytes`;
`from_bytes` raises StaleFormatError for another version's bytes. Both belong to the encoder that
made them, which `Encoder.fingerprint` names.

Learning reads at most MAX_RETAINED traces and gains little from more than ENOUGH_RETAINED.
Only `explain` needs the conversation, and only fits need explaining.
"""

from tracewatch_learning.judging.encoder import Encoder, EncoderUnavailableError, load_encoder
from tracewatch_learning.judging.evidence import Explanation, Fault, Quote, explain
from tracewatch_learning.judging.features import Features, extract_features
from tracewatch_learning.judging.judge import Judge, Verdict, assess
from tracewatch_learning.judging.learner import ENOUGH_RETAINED, MAX_RETAINED, Example, learn
from tracewatch_learning.judging.review import choose_for_review
from tracewatch_learning.judging.stated import CHECK_LANGUAGE
from tracewatch_learning.judging.stored import StaleFormatError
from tracewatch_learning.judging.templates import TEMPLATES, Template
from tracewatch_learning.judging.words import Words

__all__ = [
    "CHECK_LANGUAGE",
    "ENOUGH_RETAINED",
    "MAX_RETAINED",
    "TEMPLATES",
    "Encoder",
    "EncoderUnavailableError",
    "Example",
    "Explanation",
    "Fault",
    "Features",
    "Judge",
    "Quote",
    "StaleFormatError",
    "Template",
    "Verdict",
    "Words",
    "assess",
    "choose_for_review",
    "explain",
    "extract_features",
    "learn",
    "load_encoder",
]
