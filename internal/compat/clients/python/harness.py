"""Counts the checks of a program, and gives each group of them fresh keys."""
import sys
import uuid
from types import SimpleNamespace

RUN = uuid.uuid4().hex[:8]
tally = SimpleNamespace(passed=0, failed=0, group="")


def check(what, got, want):
    if got == want:
        tally.passed += 1
    else:
        tally.failed += 1
        print(f"FAIL {tally.group}: {what}: got {got!r:.200}, want {want!r:.200}")


def raised(call):
    try:
        call()
    except Exception as error:
        return type(error)


def group(name, body, *args):
    """Run body with a key maker of its own; an exception counts as one failure."""
    tally.group = name
    try:
        body(lambda key: f"py:{RUN}:{name}:{key}", *args)
    except Exception as error:
        tally.failed += 1
        print(f"FAIL {name}: {error!r:.300}")


def finish():
    print(f"{tally.passed} passed, {tally.failed} failed")
    sys.exit(1 if tally.failed else 0)
