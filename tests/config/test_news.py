import pytest

from hitparade.config.loader import CONF, parse_deployment
from hitparade.core.errors import InputError
from support.news import MUSIC

FEED = (CONF / "feed.yaml").read_text()


def music(news, definition=MUSIC):
    return parse_deployment(f"name: music\n{definition}news: {news}")


def test_a_chart_alone_is_a_watch_and_is_no_part_of_the_definition():
    deployment = music("{watch: [{chart: tracks}, {chart: tracks, window: day, where: {country: US}}]}")
    first, second = deployment.news.watch
    assert (first.window, first.where, first.top) == ("all", {"country": ("all",)}, 5)
    assert first.tell == ("entered", "left", "leader")
    assert (second.where, second.tell[-1]) == ({"country": ("us",)}, "closed")
    assert deployment.news.topic == "music.news"
    assert deployment.definition == music("").definition


@pytest.mark.parametrize(
    ("news", "problem"),
    [
        ("{watch: []}", "list one or more"),
        ("{watch: {chart: trakcs}}", "did you mean 'tracks'"),
        ("{watch: {chart: tracks, window: week}}", "unknown window 'week'"),
        ("{watch: {chart: tracks, each: city}}", "unknown dimension 'city'"),
        ("{watch: {chart: tracks, where: {city: x}}}", "unknown key 'city'"),
        ("{watch: {chart: tracks, each: country, where: {country: us}}}", "under `each` too"),
        ("{watch: {chart: tracks, top: 6}}", "list only 5 items"),
        ("{watch: {chart: tracks, tell: closed}}", "'all' never closes"),
        ("{watch: {chart: tracks, window: day}}\nbatch: {snapshot_top: 2}", "keep only 2 items"),
        ("{watch: {chart: tracks}, topic: music.events}", "its own topic"),
        ("{watch: {chart: tracks}, webhook: {url: 'https://a:hush@example.com'}}", "no user or password"),
        ("{watch: {chart: tracks}, webhook: {secret: hush}}", "HITPARADE_WEBHOOK_SECRET, not in the file"),
        ("{watch: {chart: tracks}, webhook: {url: 'https://example.com', secret_env: hush}}", "capitals"),
    ],
)
def test_a_mistake_is_refused_and_no_secret_is_repeated(news, problem):
    with pytest.raises(InputError, match=problem) as refusal:
        music(news)
    assert "hush" not in str(refusal.value)


@pytest.mark.parametrize("permission", ["", "    permission: {url: 'https://example.com/may-see'}\n"])
def test_a_feed_that_is_not_public_makes_news_only_if_the_file_says_so(permission):
    watch = "watch: {chart: posts, each: scope}"
    with pytest.raises(InputError, match="the feed is not public"):
        parse_deployment(f"{FEED}{permission}news: {{{watch}}}")
    assert parse_deployment(f"{FEED}{permission}news: {{{watch}, receivers_see_all: true}}").news
    assert parse_deployment(f"{FEED}    permission: public\nnews: {{{watch}}}").news
