"""The `crosshunt` command."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

from crosshunt.commands import commands

INTERRUPTED_AT_IMPORT = """
import signal, sys
class Finder:
    def find_spec(self, name, *_):
        if name == "{}":
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise RuntimeError("as a compiled module would")
sys.meta_path.insert(0, Finder())
from crosshunt.__main__ import main; main()
"""


def test_help_lists_the_commands():
    lines = CliRunner().invoke(commands, ["--help"]).stdout.partition("Commands:")[2].strip().splitlines()
    assert [line.split()[0] for line in lines] == list(commands.commands)


@pytest.mark.parametrize("command", [[], ["run"]])
def test_options_without_a_command_run_a_job(command):
    result = CliRunner().invoke(commands, [*command, "--pipeline=flow_window"])
    assert (result.exit_code, "Did you mean 'flow_windows'" in result.stderr) == (1, True)


@pytest.mark.parametrize("module", ["click", "kedro"])
def test_ctrl_c_at_the_start_gives_no_traceback(module, tmp_path):
    code = INTERRUPTED_AT_IMPORT.format(module)
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode != 0
    assert done.stderr == ""


@pytest.mark.parametrize("option", ["--from-nodes=nothing", "--tags=nothing", "--runner=no.Such"])
def test_a_node_tag_or_runner_that_is_not_there_gets_one_line(run_job, option):
    assert "Traceback" not in run_job("flow_windows", option, fails=True).stderr
