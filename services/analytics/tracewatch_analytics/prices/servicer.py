import asyncio
from collections.abc import Iterator

from tracewatch.analytics.v1 import prices_pb2 as pb
from tracewatch.analytics.v1.prices_pb2_grpc import PriceServiceServicer
from tracewatch_analytics.prices.backfill import backfill
from tracewatch_analytics.prices.book import PriceBook
from tracewatch_analytics.prices.store import PriceStore
from tracewatch_analytics.prices.tariffs import MAX_RATE, Rate, Tariff
from tracewatch_analytics.query.costs import MAX_UNPRICED_MODELS_LISTED
from tracewatch_analytics.storage.clickhouse import ClickHouse
from tracewatch_common.access.callers import current_caller
from tracewatch_common.clock import Clock, to_timestamp
from tracewatch_common.errors import Forbidden, InvalidInput
from tracewatch_common.guard import Context


class PriceServicer(PriceServiceServicer):
    def __init__(self, prices: PriceStore, clickhouse: ClickHouse, clock: Clock) -> None:
        self._prices = prices
        self._clickhouse = clickhouse
        self._clock = clock

    async def ListPrices(
        self, request: pb.ListPricesRequest, context: Context
    ) -> pb.ListPricesResponse:
        _require_whole_installation()
        book = await self._prices.book()
        return pb.ListPricesResponse(
            public_list=_describe_public_list(book),
            own_prices=[_to_price(model, "", book.own[model]) for model in sorted(book.own)],
        )

    async def FindPrice(
        self, request: pb.FindPriceRequest, context: Context
    ) -> pb.FindPriceResponse:
        book = await self._prices.book()
        tariff = await asyncio.to_thread(book.tariff, request.model, request.provider)
        tiers = _tiers(tariff, self._clock().timestamp()) if tariff else ()
        return pb.FindPriceResponse(tiers=tiers)

    async def SetOwnPrice(
        self, request: pb.SetOwnPriceRequest, context: Context
    ) -> pb.SetOwnPriceResponse:
        _require_whole_installation()
        model = _own_name(request.model)
        given = {field.name: usd for field, usd in request.ListFields() if isinstance(usd, float)}
        for name, usd in given.items():
            if not 0 <= usd <= MAX_RATE:
                raise InvalidInput(f"{name} must be from 0 to {MAX_RATE:,} dollars")
        cache_read, cache_write = (
            given.get(name, request.input) for name in ("cache_read", "cache_write")
        )
        rate = Rate(request.input, request.output, cache_read, cache_write)
        await self._prices.set_own(model, rate)
        return pb.SetOwnPriceResponse(price=_to_price(model, "", rate))

    async def DeleteOwnPrice(
        self, request: pb.DeleteOwnPriceRequest, context: Context
    ) -> pb.DeleteOwnPriceResponse:
        _require_whole_installation()
        await self._prices.remove_own(_own_name(request.model))
        return pb.DeleteOwnPriceResponse()

    async def ReplacePublicPrices(
        self, request: pb.ReplacePublicPricesRequest, context: Context
    ) -> pb.ReplacePublicPricesResponse:
        _require_whole_installation()
        await self._prices.replace_public(request.content)
        public_list = _describe_public_list(await self._prices.book())
        return pb.ReplacePublicPricesResponse(public_list=public_list)

    async def BackfillCosts(
        self, request: pb.BackfillCostsRequest, context: Context
    ) -> pb.BackfillCostsResponse:
        book = await self._prices.book()
        priced_calls, unpriced = await backfill(self._clickhouse, book, request.project_id)
        return pb.BackfillCostsResponse(
            priced_calls=priced_calls, unpriced_models=unpriced[:MAX_UNPRICED_MODELS_LISTED]
        )


def _require_whole_installation() -> None:
    if current_caller.get().project_id is not None:
        raise Forbidden("Prices serve every project, and this key is limited to one")


def _own_name(model: str) -> str:
    if not model.strip():
        raise InvalidInput("model is required")
    return model.strip().lower()


def _describe_public_list(book: PriceBook) -> pb.PublicPriceList:
    return pb.PublicPriceList(
        fetched_at=to_timestamp(book.public.fetched_at),
        downloaded=book.public.downloaded,
        models=book.public.model_count,
    )


def _tiers(tariff: Tariff, at: float) -> Iterator[pb.Price]:
    sizes = sorted({(rate.above_input_tokens or -1) + 1 for rate in tariff.rates})
    for rate in dict.fromkeys(tariff.rate_for(at, size) for size in sizes):
        yield _to_price(tariff.model, tariff.provider, rate)


def _to_price(model: str, provider: str, rate: Rate) -> pb.Price:
    return pb.Price(
        model=model,
        provider=provider,
        input=rate.input,
        output=rate.output,
        cache_read=rate.cache_read,
        cache_write=rate.cache_write,
        above_input_tokens=rate.above_input_tokens or 0,
    )
