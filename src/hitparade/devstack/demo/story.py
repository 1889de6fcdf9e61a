"""Scripts the app store: a settled store, a few recent launches, and a large one every quarter of an hour."""

from hitparade.core.clock import MINUTE, SECOND, Instant
from hitparade.devstack.demo.traffic import CATEGORIES, AppLaunch, Traffic

_APPS = 1000
_EVENTS_PER_SECOND = 0.4
_FEATURE_EVERY = 15 * MINUTE
_FEATURED = ("rocket_run", "pocket_choir", "night_lens", "step_quest")
_RECENT = {
    "daily_doodle": 15,
    "tiny_tuner": 25,
    "moss_notes": 40,
    "loop_chat": 60,
    "grain_cam": 90,
    "tide_yoga": 130,
}


def history(seed: int, end: Instant) -> Traffic:
    """The recent launches give the featured one a trending board to climb."""
    recent = [
        AppLaunch(app_id, CATEGORIES[i % len(CATEGORIES)], end - 15 * MINUTE, installs, MINUTE)
        for i, (app_id, installs) in enumerate(_RECENT.items())
    ]
    return Traffic(seed, _APPS, _EVENTS_PER_SECOND, recent)


def featured(start: Instant, time: Instant) -> AppLaunch:
    """Returns the launch under way at `time`, when live traffic began at `start`."""
    number = (time - start) // _FEATURE_EVERY
    edition, position = divmod(number, len(_FEATURED))
    app_id = _FEATURED[position] + (f"_{edition + 1}" if edition else "")
    return AppLaunch(app_id, CATEGORIES[position], start + number * _FEATURE_EVERY, 400, 75 * SECOND)


def live(seed: int, start: Instant, time: Instant) -> Traffic:
    return Traffic(seed, _APPS, _EVENTS_PER_SECOND, [featured(start, time)])
