"""The status view and the API's examples, beside a stream that runs and then dies."""

import json
import time

import pytest
from playwright.sync_api import expect

from support.browser import excuse, names, submit, visiting
from support.service import streaming, tokens
from support.site import sale, wait_for

pytestmark = pytest.mark.release

DEFINITION = """
fields: {amount: integer}
windows: {hour: {rolling: 1h, step: 5m}}
charts: {sales: {where: type = 'sale', sum: amount}}
review: amount > 1000
stream: {fresh_for: 15s}
gates: {min_events: 1}
"""


def gauge(page, name):
    return page.locator("#gauges div").filter(has_text=name).locator("dd").first


def test_an_operator_follows_a_deployment_from_its_install_to_a_dead_stream(page, site, errors):
    site.define(DEFINITION)
    condition = page.locator("#condition")
    with visiting(page, site, "/status", "--open", env=tokens("admin", "read")) as http:
        submit(page, "Admin token", "read-s3cret")
        expect(page.get_by_role("alert")).to_have_text("That token was not accepted.")
        submit(page, "Admin token", "admin-s3cret")
        expect(condition).to_have_text("Nothing is published yet")
        now = int(time.time())
        amounts = {"fair": 5, "lucky": 5000, "<b>cheat</b>": 9000, "odd": "many"}
        site.send([sale(item, item, amount, now, type="sale") for item, amount in amounts.items()])
        expect(page.locator("#gauges")).to_contain_text("4 unread")

        with streaming(site) as stream:
            wait_for(lambda: site.rows("quarantine"), "the reject")
            page.reload()
            expect(condition).to_have_text("All is well")
            expect(gauge(page, "Lag")).to_have_text("None")
            expect(page.locator("#rejects td")).to_contain_text(["amount is not", "1"])
            expect(page.locator("#review strong")).to_have_text(["<b>cheat</b>", "lucky"])
            page.get_by_label("Your name").fill("ops")
            page.get_by_label("Reason", exact=True).fill("checked")
            page.get_by_role("button", name="Approve lucky").click()
            page.get_by_role("button", name="Void <b>cheat</b>").click()
            expect(page.locator("#review-note")).to_have_text("Nothing is waiting.")

            page.get_by_role("link", name="API reference").click()
            submit(page, "Read token", "read-s3cret")
            route = page.locator(".opblock", has=page.locator('[data-path="/v1/events"]'))
            route.locator(".opblock-summary-description").click()
            route.get_by_role("button", name="Try it out").click()
            example = json.loads(route.locator("textarea").input_value())
            route.locator("textarea").fill(json.dumps(example | {"item_id": "edited"}))
            with page.expect_response("**/v1/events"):
                route.get_by_role("button", name="Execute").click()
            page.goto(str(http.base_url))
            expect(names(page)).to_have_text(["lucky", "fair", "edited"])
            stream.terminate()

        site.run("batch", "hourly")
        expect(page.locator("#notice")).to_contain_text("The stream has stopped")
        expect(page.locator("#freshness")).to_contain_text("Stream stopped")
        assert "the stream has stopped" in site.attempt("status", "--check").err
        page.get_by_role("link", name="Status").click()
        expect(condition).to_have_text("The stream has stopped")
        expect(page.locator("#runs td")).to_contain_text(["Hourly", "Warned", "4 of 5", "quarantined"])
    excuse(errors, 401, 403)
