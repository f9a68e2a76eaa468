from tracewatch.analytics.v1 import query_pb2 as pb
from tracewatch.analytics.v1.query_pb2_grpc import QueryServiceServicer
from tracewatch_analytics.query import catalog
from tracewatch_analytics.query.running import Engine
from tracewatch_analytics.query.shaping import to_response
from tracewatch_analytics.query.validation import AGGREGATIONS, BUCKET_NAMES, OPERATORS, validate
from tracewatch_common.guard import Context

AGGREGATION_NUMBERS = {word: pb.Aggregation.ValueType(n) for n, word in AGGREGATIONS.items()}


class QueryServicer(QueryServiceServicer):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def GetCatalog(
        self, request: pb.GetCatalogRequest, context: Context
    ) -> pb.GetCatalogResponse:
        return pb.GetCatalogResponse(
            events=map(_describe, catalog.EVENTS.values()),
            filter_ops=map(pb.Operator.ValueType, OPERATORS),
            buckets=map(pb.Bucket.ValueType, BUCKET_NAMES),
            limits=pb.QueryLimits(
                max_group_by=catalog.MAX_GROUP_BY,
                max_measures=catalog.MAX_MEASURES,
                max_filters=catalog.MAX_FILTERS,
                max_order_by=catalog.MAX_ORDER_BY,
                max_in_values=catalog.MAX_IN_VALUES,
                max_rows=catalog.MAX_ROWS,
                max_window_days=catalog.MAX_WINDOW_DAYS,
            ),
        )

    async def RunQuery(self, request: pb.RunQueryRequest, context: Context) -> pb.RunQueryResponse:
        query = validate(request)
        rows = await self._engine.run(query, self._engine.deadline())
        return to_response(request, rows, query.limit)


def _describe(event: catalog.Event) -> pb.CatalogEvent:
    fields = event.fields.values()
    return pb.CatalogEvent(
        name=event.name,
        dimensions=[
            pb.CatalogDimension(field=field.name, type="string")
            for field in fields
            if not field.is_numeric
        ],
        measures=[
            pb.CatalogMeasure(
                field=field.name,
                type="number",
                aggs=[AGGREGATION_NUMBERS[word] for word in field.aggregations],
            )
            for field in fields
            if field.is_numeric
        ],
        cost_measures=[AGGREGATION_NUMBERS[event.cost_measure]] if event.cost_measure else [],
    )
