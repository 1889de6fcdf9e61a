"""Lists what exports call their columns. The patterns match a name's words, in lower case and joined by _."""

ID = r"(.*_)?(id|uuid|guid|key|no|nr|num|number|code|ref|reference)"
CODE = (
    rf"{ID}|(.*_)?(sku|upc|ean|gtin|isbn|isrc|barcode|zip|postcode|phone|last4|identifier|year|version)"
    r"|.*(user|order|item|product|customer|invoice)(id|no)|order|invoice|receipt|ticket"
)
ORDERS = (
    r"((amazon|sales|shop)_)?(order|invoice|receipt|basket|cart)(_?(id|no|nr|num|number|name|ref))?",
    r"(transaction|ticket|check|bill|sale|purchase|bestell|rechnungs?|beleg)(_?(id|no|nr|num|number|nummer))?",
)
PERSON = (
    "customer|cardholder|card|buyer|billing|shipping|ship|bill|recipient|user|username|actor|sender|owner"
    "|cashier|staff|employee|member|account|client|contact|first|last|full|email|phone|kunde"
)
PRIVATE = r"email|phone|address\d?|street|ip|card|cardholder|zip|postal|postcode|token|password"
USERS = (
    "user_id",
    r"(.*_)?(user|customer|account|viewer|listener|buyer|member|actor|author)_?id",
    r"(user|customer|viewer|listener|buyer|actor|author)(_?(name|login))?",
)
PLAYERS = (r"(.*_)?(player|gamer|driver|runner|athlete|racer|rider)(_?(id|name|tag))?|nick(name)?|handle",)
ARTIST = r"(.*_)?(artist|band|performer|composer)(_?(name|text))?"
TITLE = r"(.*_)?(track|song|album)(_?(name|title))?|title|name"

_THING = (
    "product|app|track|song|video|movie|film|book|article|artikel|produkt|produit|producto|repo|repository"
)
_OTHER_THING = "post|page|episode|show|game|course|plan|listing|dish|recipe|stock|content|query|tag|hashtag"
ITEM_CODES = rf"(.*_)?((item|{_THING})_?(id|code|no|number)|sku|asin|isbn|stock_?code)"
ITEMS = (
    "item_id",
    rf"(.*_)?(line_?item|item|{_THING})(_?(name|title))?",
    ITEM_CODES,
    rf"(.*_)?({_OTHER_THING})(_?(name|title|id|code))?",
    "title|vendor_identifier",
    r"(.*_)?(album|artist)(_?name)?",
    r"name|(item_|product_)?description|url|path|slug|text|.*_title",
)
"""The last names are vague, and the others say that a column holds what people rank."""
LINE_LISTS = r"(.*_)?(line_?items|items|lines|products|positions|details|cart|basket)(_(data|edges|nodes))?"
TAG_LISTS = r"(.*_)?((hash)?tags|topics|genres|categories|keywords|labels|artists)"

QUANTITY = r"(.*_)?(quantity|qty|units|menge|anzahl|quantite|cantidad)(_(sold|ordered|purchased|shipped))?"
UNIT_PRICES = (
    r"(.*_)?(unit_?(price|amount)|price_(each|per_unit)|einzelpreis)(_[a-z]{3})?",
    r"(.*_)?(price|preis|prix|precio|item_cost)(_[a-z]{3})?",
)
MONEY = "revenue|sales|amount|total|subtotal|proceeds|extended|gross|net|value|umsatz|betrag|price|preis"
COUNTS = "count|likes|views|plays|downloads|installs|clicks|votes|shares|points|score|played|streams"
NOT_TAKINGS = (
    "tax|taxes|vat|fee|fees|discount|discounts|shipping|refunded|compare|tip|rate|weight|wrap|fulfillable"
)
SCORE = r"(.*_)?(high_?)?(score|points)"
RACE_TIME = r"(.*_)?((lap|finish|race|elapsed|best)_?)?(time|ms|millis|milliseconds|secs?|seconds|duration)"
RATING = r"(.*_)?(rating|stars)|review_score"
DIMENSIONS = (
    r"(.*_)?(country|region|market|storefront)(_(code|of_sale))?",
    r"(.*_)?(category|genre|level|mode|track|circuit|map|platform|channel|store|location)",
    r"(.*_)?(type|status)",
)
