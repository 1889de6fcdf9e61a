"""Finds the one line of a Spark failure that a user needs."""

import re

from py4j.protocol import Py4JJavaError, Py4JNetworkError

_JAVA_CAUSE = re.compile(r"^Caused by: (.+)", re.MULTILINE)
_PYTHON_CAUSE = re.compile(r"Traceback \(most recent call last\):\n(?: .*\n)+(\S.*)")


def root_cause(error: BaseException) -> str:
    if isinstance(error, Py4JNetworkError | ConnectionError) or isinstance(error.__cause__, Py4JNetworkError):
        return "the JVM has ended, perhaps for lack of memory"
    text = str(error)
    causes = _PYTHON_CAUSE.findall(text) or _JAVA_CAUSE.findall(text)
    lines = text.strip().splitlines() or [type(error).__name__]
    own = lines[1].removeprefix(": ") if isinstance(error, Py4JJavaError) and len(lines) > 1 else lines[0]
    cause = str(causes[-1] if causes else own)[:400].rstrip(". ")
    if "OutOfMemoryError" in text:
        return f"{cause}. Give it more, with `spark: {{spark.driver.memory: 12g}}` in the deployment"
    return cause
