"""Finds the parts of the pages."""

from contextlib import contextmanager
from urllib.parse import parse_qsl, urlsplit

from support.service import serving

PHONE = {"width": 320, "height": 640}


@contextmanager
def visiting(page, site, path, *options, **more):
    """Serves the site, opens the path, and leaves the page before the service stops."""
    with serving(site, *options, **more) as http:
        page.goto(str(http.base_url.join(path)))
        yield http
        page.goto("about:blank")


def excuse(errors, *causes):
    """A cause is an HTTP status, or a part of the message."""
    texts = [f"status of {cause}" if isinstance(cause, int) else cause for cause in causes]
    errors[:] = [error for error in errors if not any(text in error for text in texts)]


def query(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def names(page):
    return page.locator("#rows .name")


def ranks(page):
    return page.locator("#rows .rank")


def row(page, item):
    return page.locator("#rows a").filter(has=page.get_by_text(item, exact=True))


def submit(page, label, text):
    field = page.get_by_label(label, exact=True)
    field.fill(text)
    field.press("Enter")


def overflowing(page):
    return page.locator("html, dialog, #rows a").evaluate_all(
        "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.tagName)"
    )
