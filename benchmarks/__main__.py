"""Times this project beside its baselines, and checks that their results agree."""

import argparse
import sys
import time

from benchmarks import (
    commands,
    encoding,
    fitting,
    kernels,
    large,
    people,
    pooled,
    scale,
    screens,
    startup,
    statements,
    waiting,
)
from benchmarks.cases import CASES

PARTS = [
    *CASES,
    "fitting",
    "encoding",
    *commands.SIZES,
    *large.SIZES,
    *scale.SIZES,
    *screens.SIZES,
    *waiting.SIZES,
    "startup",
    "statements",
    "people",
    "pooled",
]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--data", help="the folder of data sets, in place of generated data")
    parser.add_argument(
        "--processor_time",
        action="store_true",
        help="for the kernels and the encoding on a busy CPU; pin the command to one core",
    )
    flags = parser.parse_args()
    parts, agree = flags.parts or PARTS, True
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}; choose among {', '.join(PARTS)}")
    clock = time.process_time if flags.processor_time else time.perf_counter
    if names := [name for name in CASES if name in parts]:
        text, agree = kernels.run(names, clock)
        print(text, end="\n\n", flush=True)
    if "fitting" in parts:
        print(fitting.run(flags.data), end="\n\n", flush=True)
    if "encoding" in parts:
        text, features_agree = encoding.run(flags.data, clock)
        agree &= features_agree
        print(text, end="\n\n", flush=True)
    for name in (name for name in scale.SIZES if name in parts):
        print(scale.run(scale.SIZES[name]), end="\n\n", flush=True)
    for name in (name for name in screens.SIZES if name in parts):
        print(screens.run(screens.SIZES[name], flags.data), end="\n\n", flush=True)
    if "people" in parts:
        print(people.run(flags.data, clock), end="\n\n", flush=True)
    for name in (name for name in large.SIZES if name in parts):
        print(large.run(large.SIZES[name], clock), end="\n\n", flush=True)
    if "pooled" in parts:
        print(pooled.run(flags.data), end="\n\n", flush=True)
    if "statements" in parts:
        print(statements.run(clock), end="\n\n", flush=True)
    for name in (name for name in waiting.SIZES if name in parts):
        print(waiting.run(*waiting.SIZES[name], flags.data, clock), end="\n\n", flush=True)
    for name in (name for name in commands.SIZES if name in parts):
        print(commands.run(commands.SIZES[name], clock), end="\n\n", flush=True)
    if "startup" in parts:
        print(startup.run())
    if not agree:
        sys.exit("Some results disagree.")


if __name__ == "__main__":
    main()
