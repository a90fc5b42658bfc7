"""Reading a function's lowered code for what it does in reduced precision, which a CPU would hide."""

import re

_ROUNDS = "add|subtract|multiply|divide|power|exponential|log|sqrt|rsqrt|dot_general"


def narrow_arithmetic(code):
    """The operations that round in 16 bits. Moving, comparing and converting such values loses nothing."""
    lines = code.splitlines()
    assert any("f16>" in line for line in lines)
    return [line.strip() for line in lines if re.search(rf"stablehlo\.({_ROUNDS})\b.*f16>", line)]
