"""Ranks frames, and reads the lake's boards as frames. `Charts` is public.

charts = Charts("shop.yaml")
charts.rank(orders)
charts.history("kettle", country="de")
"""

from hitparade.notebook.charts import Charts

__all__ = ["Charts"]
