"""Projects, API keys and alert destinations."""

from starlette.responses import Response

from tracewatch.access.v1.api_keys_pb2 import ListApiKeysRequest
from tracewatch.alerts.v1.destinations_pb2 import (
    ListAlertDeliveriesRequest,
    ListAlertDestinationsRequest,
)
from tracewatch_gateway.dashboard.visit import Visit

DELIVERIES_PER_PAGE = 20


async def show_projects(visit: Visit) -> Response:
    return await visit.page("settings/projects.html")


async def show_keys(visit: Visit) -> Response:
    listed = await visit.read(ListApiKeysRequest, cursor=visit.param("cursor"))
    return await visit.page("settings/keys.html", listed=listed)


async def show_alerts(visit: Visit) -> Response:
    destinations = (await visit.read(ListAlertDestinationsRequest))["destinations"]
    chosen = next((each for each in destinations if each["id"] == visit.param("log")), None)
    log = chosen and await visit.read(
        ListAlertDeliveriesRequest,
        destination_id=chosen["id"],
        limit=DELIVERIES_PER_PAGE,
        cursor=visit.param("cursor"),
    )
    return await visit.page(
        "settings/alerts.html", destinations=destinations, chosen=chosen, log=log
    )
