import pytest

from tools.check_includes import violations


@pytest.mark.parametrize(
    ("path", "header", "allowed"),
    [
        ("core/ops/a.cc", '"core/image/codec.h"', True),
        ("core/image/a.cc", '"core/ops/op.h"', False),
        ("core/image/a.cc", '"../ops/op.h"', False),
        ("core/loader/a.cc", '"proto/convert.h"', False),
        ("core/loader/a.cc", "<grpcpp/server.h>", False),
        ("core/loader/a.cc", '"absl/status/status.h"', True),
        ("client/a.cc", '"core/sampling/rng.h"', True),
        ("client/a.cc", '"core/image/codec.h"', False),
        ("server/a.cc", '"client/client.h"', False),
        ("server/a.cc", '"tests/support/temp_dir.h"', False),
        ("tests/a.cc", '"server/server.h"', True),
        ("elsewhere/a.cc", "<vector>", False),
    ],
)
def test_direction(path, header, allowed):
    assert (violations(path, f"#include {header}\n") == []) == allowed
