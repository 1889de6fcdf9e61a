"""Publishes given boards through the real writer, which is quicker than computing them."""

import json

from hitparade.core.clock import HOUR, SECOND
from hitparade.ranking.listing import rendered_schema
from hitparade.schemas.marks import Mark
from hitparade.serving.board import Stamp
from hitparade.serving.writer import publish
from support.site import NOON

LONG_BOARDS = """
fields: {shop: label, amount: decimal}
columns: {item_id: sku}
windows:
  all: {all_time: true}
  hour: {rolling: 1h, step: 5m}
charts:
  sales: {sum: amount, by: [shop], top: 50}
"""


def put_boards(spark, site, boards, as_of=NOON, url=None, fresh_for=HOUR, generation=1):
    """`boards` has the items of each shop's all-time board, in order, or items with their scores."""
    rows = []
    for shop, items in boards.items():
        scores = items if isinstance(items, dict) else {item: len(items) - n for n, item in enumerate(items)}
        top = [[rank, item, str(score)] for rank, (item, score) in enumerate(scores.items(), start=1)]
        rows.append(("sales", "all", shop, json.dumps(top, ensure_ascii=False), None))
    rendered = spark.createDataFrame(rows, rendered_schema(site.deployment)).coalesce(1)
    stamp = Stamp.new("live", generation, Mark(as_of * SECOND, 1, 0), 0, fresh_for)
    publish(rendered, site.deployment, stamp, url or site.home.redis_url)
