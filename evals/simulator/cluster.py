"""The simulated system: its nodes, pods and call trees."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

ZONE = ZoneInfo("Asia/Shanghai")
DAY = datetime(2022, 3, 20, tzinfo=ZONE)
MIDNIGHT = int(DAY.timestamp())  # Every other time in the simulator is seconds after this.

PORTS = {
    "frontend": 8080,
    "adservice": 9555,
    "cartservice": 7070,
    "checkoutservice": 5050,
    "currencyservice": 7000,
    "emailservice": 5000,
    "paymentservice": 50051,
    "productcatalogservice": 3550,
    "recommendationservice": 8081,
    "shippingservice": 50052,
}
SERVICES = list(PORTS)
NODES = [f"node-{number}" for number in range(1, 7)]
REPLICAS = 4
PODS = [service + suffix for service in SERVICES for suffix in ("-0", "-1", "-2", "2-0")]
SERVICE_OF = np.arange(len(PODS)) // REPLICAS
NODE_OF = np.arange(len(PODS)) * 5 % len(NODES)  # A service's replicas never share a node.
OUTSIDE = -1  # The caller of the front end, and the node or pod that is none.


def pods_of(service: str) -> Ints:
    return np.flatnonzero(SERVICES.index(service) == SERVICE_OF)


@dataclass(frozen=True)
class Operation:
    """A handler: its own work, then its calls one after another."""

    service: str
    name: str
    work_ms: float
    logs: tuple[str, str]
    """What it logs on entry and on success. `{}` stands for a number."""
    calls: tuple["Operation", ...] = ()
    query: str = ""
    optional: bool = False
    """Its caller goes on when it fails."""


def _rpc(
    name: str,
    work_ms: float,
    logs: tuple[str, str],
    *calls: Operation,
    query: str = "",
    optional: bool = False,
) -> Operation:
    service = name.partition("/")[0].lower()
    return Operation(service, f"hipstershop.{name}", work_ms, logs, calls, query, optional)


def _page(path: str, *calls: Operation) -> Operation:
    logs = (f"request started for {path} in session {{}}", "request complete with {} bytes")
    return Operation("frontend", path, 6.0, logs, calls)


_ADS = _rpc("AdService/GetAds", 2.5, ("ad request with {} context words", ""), optional=True)
_GET_CART = _rpc("CartService/GetCart", 1.8, ("reading the cart of user {}", ""), query="HGET")
_ADD_ITEM = _rpc("CartService/AddItem", 2.4, ("adding an item for user {}", ""), query="HMSET")
_EMPTY = _rpc("CartService/EmptyCart", 1.6, ("emptying the cart of user {}", ""), query="HMSET")
_CONVERT = _rpc("CurrencyService/Convert", 1.2, ("", "converted {} units"))
_CURRENCIES = _rpc("CurrencyService/GetSupportedCurrencies", 0.9, ("listing currencies", ""))
_PRODUCT = _rpc("ProductCatalogService/GetProduct", 3.0, ("", "found product {}"))
_PRODUCTS = _rpc("ProductCatalogService/ListProducts", 4.5, ("", "listed the catalog"))
_QUOTE = _rpc("ShippingService/GetQuote", 1.1, ("quote requested", "quoted {} cents"))
_SHIP = _rpc("ShippingService/ShipOrder", 1.4, ("shipment requested", "tracking number {} issued"))
_CHARGE = _rpc("PaymentService/Charge", 2.2, ("charge requested", "transaction {} processed"))
_EMAIL = _rpc("EmailService/SendOrderConfirmation", 3.5, ("confirming order {}", ""), optional=True)
_RECOMMEND = _rpc(
    "RecommendationService/ListRecommendations", 4.0, ("", "recommended product {}"), _PRODUCTS
)
_ORDER = _rpc(
    "CheckoutService/PlaceOrder",
    5.0,
    ("placing an order for user {}", "order {} placed"),
    *(_GET_CART, _PRODUCT, _CONVERT, _QUOTE, _CHARGE, _SHIP, _EMPTY, _EMAIL),
)

PAGES = {
    _page("/", _CURRENCIES, _PRODUCTS, _GET_CART, _CONVERT, _CONVERT, _ADS): 0.20,
    _page("/product", _PRODUCT, _CURRENCIES, _GET_CART, _CONVERT, _RECOMMEND, _PRODUCT, _ADS): 0.30,
    _page("/cart", _GET_CART, _RECOMMEND, _QUOTE, _CONVERT): 0.20,
    _page("/cart/add", _PRODUCT, _ADD_ITEM): 0.12,
    _page("/cart/checkout", _ORDER, _RECOMMEND): 0.18,
}


def _walk(operation: Operation) -> list[Operation]:
    return [operation, *(below for call in operation.calls for below in _walk(call))]


OPERATIONS = list(dict.fromkeys(operation for page in PAGES for operation in _walk(page)))
EDGES = sorted({(op.service, call.service) for op in OPERATIONS for call in op.calls})
CALLS_PER_REQUEST = np.array(
    [
        sum(share for page, share in PAGES.items() for op in _walk(page) if op.service == service)
        for service in SERVICES
    ]
)
