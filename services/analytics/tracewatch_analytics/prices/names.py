"""The names under which a model may be listed, given the one that a trace reports."""

import re
from collections.abc import Iterator

# Senders choose the names, and each spelling is a search of the price list during ingest.
MAX_NAME_LENGTH = 300
MAX_PREFIXES = 10
MAX_SUFFIXES = 3

ROUTE_SEPARATOR = re.compile(r"/|(?<=[a-z]):(?=[a-z])")
# Bedrock's ids: us.anthropic.claude-sonnet-4-5-20250929-v1:0
DOTTED_PREFIX = re.compile(r"^[a-z-]+\.(?=[a-z])")
BEDROCK_REGION = re.compile(r"^(us|us-gov|eu|apac|au|ca|jp|global)\.")
SUFFIX = re.compile(
    r"(-v\d+(:\d+)?|:\d+|@\w+|[-:]latest|-20\d\d-?\d\d-?\d\d|-\d\d-\d\d|-0\d{2,3})$"
)
# Programs that serve a model on one's own machine, as a provider or as a prefix of the model.
LOCAL_SERVER = re.compile(
    r"(ollama|(hosted[_-])?vllm|lm[_ -]?studio|llama[_.-]?cpp|llamafile|local([_-]?ai)?|sglang|mlx)"
    r"([_./:-]|$)"
)
# Ollama's tag, as in "deepseek-r1:7b" or "deepseek-r1:latest", and a file of weights.
LOCAL_NAME = re.compile(r"^[^:]+:\d[\d.x]*[bm]\b|^[^:/]+:latest$|[.-]gguf\b")


def is_local(model: str, provider: str) -> bool:
    """Whoever runs a model themselves does not pay its maker's price."""
    name = model[:MAX_NAME_LENGTH].lower()
    return bool(
        LOCAL_SERVER.match(provider.lower()) or LOCAL_SERVER.match(name) or LOCAL_NAME.search(name)
    )


def spellings(model: str) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Ever plainer forms of the name, each with the providers that its dropped prefixes name."""
    name = model.strip().lower()
    if len(name) > MAX_NAME_LENGTH:
        return
    providers: tuple[str, ...] = ()
    for _ in range(MAX_PREFIXES + 1):
        if BEDROCK_REGION.match(name) or (DOTTED_PREFIX.match(name) and ":" in name):
            providers = (*providers, "aws")
        for plainer in _without_suffixes(name):
            yield plainer, providers
        prefix = ROUTE_SEPARATOR.search(name) or DOTTED_PREFIX.match(name)
        if prefix is None:
            return
        providers = (*providers, name[: prefix.end() - 1])
        name = name[prefix.end() :]


def plainest(model: str) -> str:
    """The name without any route, region, date or version."""
    return [model, *(name for name, _ in spellings(model))][-1]


def _without_suffixes(name: str) -> Iterator[str]:
    yield name
    for _ in range(MAX_SUFFIXES):
        if suffix := SUFFIX.search(name):
            name = name[: suffix.start()]
            yield name
