from contextlib import ExitStack

import pytest

from tests.support.stack import Stack


@pytest.fixture(scope="package")
def odd_stack(tmp_path_factory):
    """Runs in UTC+9, hardly waits for a trace's root, and may have its public prices replaced."""
    folder = tmp_path_factory.mktemp("odd")
    with ExitStack() as cleanup:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", "Asia/Tokyo")
            stack = cleanup.enter_context(
                Stack(folder, trace_quiet_seconds=0.1, rootless_trace_quiet_seconds=0.1)
            )
        yield stack
