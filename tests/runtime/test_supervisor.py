import subprocess
import sys

import psutil

from hitparade.runtime import supervisor
from support.processes import has_ended
from support.site import wait_for

# Like a job, whose JVM is in a session of its own.
JOB = """
import subprocess, sys, time
print(subprocess.Popen(["sleep", "600"], start_new_session=True).pid, flush=True)
time.sleep(600)
"""
OWNER = "import sys; from hitparade.runtime import supervisor; supervisor.start(sys.argv[1:]).wait()"


def test_the_exit_status_is_the_commands():
    with supervisor.start([sys.executable, "-c", "raise SystemExit(7)"]) as process:
        assert process.wait() == 7


def test_a_missing_program_is_bad_input(tmp_path):
    with supervisor.start([str(tmp_path / "absent")], stderr=subprocess.PIPE) as process:
        assert process.wait() == 2
        assert process.stderr.read().startswith("error: cannot run")


def test_a_cut_ends_all_that_the_command_started():
    with supervisor.start([sys.executable, "-c", JOB], stdout=subprocess.PIPE) as process:
        grandchild = psutil.Process(int(process.stdout.readline()))
        supervisor.stop(process)
        assert process.wait() != 0
    assert has_ended(grandchild)


def test_so_does_the_death_of_its_owner():
    command = [sys.executable, "-c", OWNER, sys.executable, "-c", JOB]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as owner:
        grandchild = psutil.Process(int(owner.stdout.readline()))
        assert not has_ended(grandchild)
        owner.kill()
    wait_for(lambda: has_ended(grandchild), "the job to end")
