"""Finds erased people in news, where they may be an item or the value of a dimension."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from hitparade.config.model import ALL, Deployment
from hitparade.lake.people import ERASABLE, STAND_IN, Erased, erased_in, id_hash
from hitparade.news.message import News


@dataclass(frozen=True)
class ErasedPeople:
    erased: Erased
    deployment: Deployment | None
    """It is None for news of another definition, in which any id may be a person's."""

    def is_item(self, chart: str, item: str) -> bool:
        ranked = self.deployment and self.deployment.charts[chart].item
        return self._is_in(ranked or "item_id", item)

    def have_board(self, dimensions: Mapping[str, str]) -> bool:
        return any(value != ALL and self._is_in(name, value) for name, value in dimensions.items())

    def taken_out_of(self, news: News) -> News | None:
        """Returns None for news that is about one of them. A final top keeps a gap, as a snapshot does."""
        data = dict(news.data)

        def is_named(item: str | None) -> bool:
            return item is not None and self.is_item(data["chart"], item)

        if self.have_board(data["dimensions"]) or is_named(data.get("item_id")):
            return None
        if is_named(data.get("previous_item_id")):
            data["previous_item_id"] = None
        if "entries" in data:
            data["entries"] = [entry for entry in data["entries"] if not is_named(entry["item_id"])]
        return replace(news, data=data)

    def _is_in(self, field: str, value: str) -> bool:
        if not (self.erased and self.deployment):
            return any(id_hash(value) in hashes for hashes in self.erased.values())
        holds_people = field in (*ERASABLE, *self.deployment.people)
        is_erased = id_hash(value) in erased_in(self.deployment.fields[field], self.erased)
        return holds_people and (is_erased or value.startswith(STAND_IN))
