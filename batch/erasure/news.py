"""Takes erased people out of the news, delivered or not, and out of what is remembered as told."""

from hitparade.lake.people import Erased
from hitparade.lake.tables import Lake
from hitparade.news.message import News
from hitparade.news.people import ErasedPeople
from hitparade.news.store import NewsStore, of_kind


def erase_news(lake: Lake, erasing: Erased) -> None:
    """Call this once the erasure is recorded, since no later news names the people."""

    def people_under(definition: str) -> ErasedPeople:
        return ErasedPeople(erasing, lake.deployment if definition == lake.deployment.definition else None)

    store = NewsStore(lake)
    with store.turn():
        if not lake.identity("news_state"):
            return
        state = dict(store.state)
        for name, told in of_kind(store.state, "board").items():
            people = people_under(told["definition"])
            items = [item for item in told["items"] if not people.is_item(told["chart"], item)]
            state["board", name] = told | {"items": items}
            if people.have_board(told["dimensions"]):
                del state["board", name]
        rows = [
            row | news.to_row()
            for row in lake.rows("news")
            if (news := people_under(row["definition"]).taken_out_of(News.from_row(row)))
        ]
        store.rewrite(state, rows)
