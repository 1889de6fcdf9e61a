import os
import re
import signal
import subprocess
import sys

import httpx
import psutil
import pytest

pytestmark = pytest.mark.release


def test_the_launch_climbs_trending_while_incumbents_keep_daily_and_ctrl_c_stops_everything():
    command = [sys.executable, "-m", "hitparade", "demo"]
    shown = ""
    ranks = []
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as demo:
        try:
            for line in demo.stdout:
                shown += line
                ranks += map(int, re.findall(r"rocket_run: #(\d+) on trending", line))
                if (ranks and ranks[-1] < ranks[0]) or ranks[-1:] == [1]:
                    break
            page = re.search(r"The charts page: (http://127.0.0.1:\d+/)", shown)[1]
            trending = httpx.get(f"{page}v1/charts?chart=free&window=trending", trust_env=False).json()
            assert "rocket_run" in [entry["app_id"] for entry in trending["top"]]
            event = {"app_id": "chess", "type": "install", "tier": "free", "country": "us"}
            assert httpx.post(f"{page}v1/events", json=event, trust_env=False).status_code == 202
            started = psutil.Process(demo.pid).children(recursive=True)
        finally:
            os.killpg(demo.pid, signal.SIGINT)
        errors = demo.communicate()[1]
    assert (demo.returncode, "Traceback" in errors) == (0, False), errors
    assert re.findall(r"worldwide: (\w+)", shown)[:2] == ["exact", "live"]
    assert set(re.findall(r"^.{38} +1  (\S+)", shown, re.M)) == {"app_1"}
    assert len(started) >= 3
    _, alive = psutil.wait_procs(started, timeout=10)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.parametrize(("preset", "pushed"), [("bestsellers", "torch_pro"), ("feed", "buy_followers")])
def test_an_item_that_is_pushed_stays_out_of_the_top_ten(preset, pushed):
    command = [sys.executable, "-m", "hitparade", "demo", "-c", preset, "--seconds", "1"]
    demo = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (demo.returncode, "warning" in demo.stderr) == (0, False), demo.stderr
    assert re.findall(r": (\w+), as of", demo.stdout)[:2] == ["exact", "live"]
    assert int(re.search(rf"{pushed}: #(\d+)", demo.stdout)[1]) > 10


@pytest.mark.parametrize(("preset", "watched"), [("arcade", "newcomer"), ("counters", "video_0")])
def test_an_item_is_followed_among_thousands(preset, watched):
    command = [sys.executable, "-m", "hitparade", "demo", "-c", preset, "--seconds", "30"]
    demo = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (demo.returncode, "warning" in demo.stderr) == (0, False), demo.stderr
    assert re.findall(r": (\w+), as of", demo.stdout)[:2] == ["exact", "live"]
    assert int(re.findall(rf"{watched}: #\d+ of (\d+)", demo.stdout)[-1]) > 1000


def test_a_new_single_climbs_to_number_one():
    command = [sys.executable, "-m", "hitparade", "demo", "-c", "music", "--seconds", "90"]
    demo = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (demo.returncode, "warning" in demo.stderr) == (0, False), demo.stderr
    assert re.findall(r"new_single: (.*) on day", demo.stdout)[-1] == "#1"
