import json
import random
from datetime import UTC, datetime, timedelta

import pytest
from genai_prices import Usage
from genai_prices.data import providers

from tracewatch_analytics.prices.book import PriceBook
from tracewatch_analytics.prices.listed_rates import TIER_KEYS
from tracewatch_analytics.prices.public_list import PublicList
from tracewatch_analytics.prices.store import PriceStore
from tracewatch_analytics.prices.tariffs import Call, Rate
from tracewatch_analytics.storage.tables import open_analytics_database, price_lists
from tracewatch_common.errors import InvalidInput

NOW = datetime(2026, 9, 23, tzinfo=UTC)
BOOK = PriceBook(PublicList.bundled(), {"acme-1": Rate(1, 2, 1, 1), "gpt-4.1": Rate(9, 9, 9, 9)})


def public_list(**model):
    listed = {"id": "new-1", "match": {"equals": "new-1"}, "prices": {"input_mtok": 4}, **model}
    provider = {"id": "newco", "name": "N", "api_pattern": "x", "models": [listed]}
    return json.dumps({"units": {}, "providers": [provider]}).encode()


@pytest.mark.parametrize(
    ("model", "provider", "listed_as"),
    [
        ("GPT-4o", "", "gpt-4o"),
        ("openai/gpt-4o", "", "gpt-4o"),
        ("openai:gpt-4o", "", "gpt-4o"),
        ("litellm_proxy/azure/gpt-4o-mini", "litellm", "gpt-4o-mini"),
        ("gpt-4o-2024-08-06", "openai.chat", "gpt-4o"),
        ("gpt-4o-2031-01-01", "", "gpt-4o"),
        ("gpt-4o-2024-05-13", "", "gpt-4o-2024-05-13"),
        ("text-embedding-3-small", "", "text-embedding-3-small"),
        ("models/gemini-2.5-pro", "", "gemini-2.5-pro"),
        ("gemini-2.0-flash-001", "gcp.vertex_ai", "gemini-2.0-flash"),
        (
            "projects/p/locations/us/publishers/google/models/gemini-2.5-flash",
            "",
            "gemini-2.5-flash",
        ),
        ("claude-3-5-sonnet@20240620", "vertex_ai", "claude-3-5-sonnet"),
        ("claude-sonnet-4-5", "openai", "claude-sonnet-4-5"),
        ("us.amazon.nova-pro-v1:0", "", "amazon.nova-pro-v1:0"),
        ("bedrock/eu.anthropic.claude-3-haiku-20240307-v1:0", "", "claude-3-haiku-20240307-v1:0"),
        ("openrouter/anthropic/claude-3.5-sonnet", "", "anthropic/claude-3.5-sonnet"),
        ("team/Acme-1-2026-01-31", "openai", "acme-1"),
    ],
)
def test_a_prefix_or_suffix_does_not_hide_a_model(model, provider, listed_as):
    assert BOOK.tariff(model, provider).model.endswith(listed_as)


@pytest.mark.parametrize("model", ["", "acme-2", "gpt-4o-private", "whisper-1", "a/" * 10**5])
def test_a_model_without_a_price_per_token_is_unpriced_and_not_free(model):
    assert BOOK.cost(Call(model, "openai", NOW.timestamp(), 100, 100)) is None


def test_the_operators_price_wins_over_the_public_one():
    assert BOOK.cost(Call("gpt-4.1", "openai", NOW.timestamp(), 10**6, 0)) == 9


def test_every_listed_model_costs_what_the_library_says():
    dice, book, compared = random.Random(1), PriceBook(BOOK.public, {}), 0
    for provider in providers:
        for model in provider.models:
            tariff = book.tariff(model.id, provider.id)
            if tariff is None or (tariff.provider, tariff.model) != (provider.id, model.id):
                continue
            listed = provider.find_model(model.id, all_providers=providers) or model
            for _ in range(len(tariff.rates)):
                at = NOW + timedelta(
                    days=dice.randrange(-600, 200), minutes=30 * dice.randrange(48)
                )
                size = dice.choice([1000, 128_000, 200_000, 200_001, 272_001, 600_000])
                usage = Usage(
                    input_tokens=size,
                    output_tokens=70,
                    cache_read_tokens=300,
                    cache_write_tokens=50,
                )
                expected = listed.calc_price(usage, provider, genai_request_timestamp=at)
                cost = book.cost(Call(model.id, provider.id, at.timestamp(), size, 70, 300, 50))
                assert cost == pytest.approx(float(expected.total_price)), (provider.id, model.id)
                compared += 1
    assert compared > 2000


@pytest.mark.parametrize(
    "content",
    [
        b"<html>",
        b"[]",
        b"[1]",
        b'{"providers": [{}]}',
        public_list(match={"regex": "("}),
        public_list(prices={"input_mtok": -1}),
        public_list(prices={"input_mtok": "NaN"}),
    ],
)
def test_a_list_that_would_break_pricing_is_refused(content):
    with pytest.raises(InvalidInput, match="That is not a genai-prices list"):
        PublicList.parse(content, NOW)


@pytest.mark.parametrize(
    ("prices", "reason"),
    [
        ({"input_mtok": "n/a"}, "input_mtok: .* decimal, not 'n/a'"),
        (
            [{"constraint": {"start_date": "02.03.2026"}, "prices": {"input_mtok": 1}}],
            "0.models.0.prices.0.constraint.start_date: .* not '02.03.2026'",
        ),
    ],
)
def test_a_refusal_names_the_place_and_the_value(prices, reason):
    with pytest.raises(InvalidInput, match=reason):
        PublicList.parse(public_list(prices=prices), NOW)


async def test_a_change_reaches_other_replicas_within_seconds(settings):
    now = NOW
    async with open_analytics_database(settings) as database:
        one, other = PriceStore(database, lambda: now), PriceStore(database, lambda: now)
        assert (await other.book()).tariff("new-1", "newco") is None

        await one.replace_public(public_list())
        await one.set_own("acme-1", Rate(1, 2, 3, 4))
        now += timedelta(seconds=3)

        book = await other.book()
        assert book.cost(Call("new-1", "newco", 0, 10**6, 0)) == 4
        assert (book.own, book.public.fetched_at) == ({"acme-1": Rate(1, 2, 3, 4)}, NOW)
        now += timedelta(seconds=3)
        assert await other.book() is book


async def test_a_stored_list_that_can_no_longer_be_read_gives_way_to_the_bundled_one(settings):
    async with open_analytics_database(settings) as database:
        async with database.write() as connection:
            await connection.execute(
                price_lists.insert().values(name="public", content=b"{}", fetched_at=NOW)
            )
        book = await PriceStore(database, lambda: NOW).book()
    assert book.tariff("gpt-4o", "") is not None


@pytest.mark.parametrize("nulled", ["input_mtok", "output_mtok"])
def test_a_null_price_is_unknown_and_not_free(nulled):
    content = public_list(prices={"input_mtok": 4, "output_mtok": 8, nulled: None})
    assert PriceBook(PublicList.parse(content, NOW), {}).tariff("new-1", "newco") is None


async def test_a_list_changes_only_the_models_that_it_holds(settings):
    def costs(book):
        models = [("new-1", "newco"), ("new-2", "newco"), ("gpt-4o", ""), ("gpt-4o-mini", "")]
        return [book.cost(Call(*names, NOW.timestamp(), 10**6, 0)) for names in models]

    dearer = {"id": "gpt-4o", "match": {"equals": "gpt-4o"}, "prices": {"input_mtok": 9}}
    openai = {"id": "openai", "name": "OpenAI", "api_pattern": "x", "models": [dearer]}
    now = NOW
    async with open_analytics_database(settings) as database:
        prices = PriceStore(database, lambda: now)
        second = public_list(id="new-2", match={"equals": "new-2"})
        for content in (public_list(), second, json.dumps([openai]).encode()):
            now += timedelta(seconds=1)
            await prices.replace_public(content)
        assert costs(await prices.book()) == [4, 4, 9, 0.15]


def test_every_service_tier_costs_what_the_library_says():
    book, compared = PriceBook(BOOK.public, {}), 0
    at = datetime(2027, 1, 4, tzinfo=UTC)
    for provider in providers:
        for model in provider.models:
            for variant in model.price_variants or ():
                [(key, tier)] = variant.when.items()
                tariff = book.tariff(model.id, provider.id, tier)
                if key not in TIER_KEYS or not tariff or tariff.model != model.id:
                    continue
                usage = Usage(input_tokens=1000, output_tokens=70, cache_read_tokens=300)
                expected = model.calc_price(
                    usage, provider, genai_request_timestamp=at, price_context={key: tier}
                )
                call = Call(model.id, provider.id, at.timestamp(), 1000, 70, 300, service_tier=tier)
                assert book.cost(call) == pytest.approx(float(expected.total_price)), call
                compared += 1
    assert compared > 200
