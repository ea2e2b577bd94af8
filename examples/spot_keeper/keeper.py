"""Keeps a stack's Spot TPUs alive: `pulumi up --refresh` on a timer, through the Automation API.

    python keeper.py ../spot_fallback --stack dev --every 300

Each round deploys the project as it is on disk, so run it on a checkout that nobody edits.
"""

import argparse
import itertools
import sys
import time

from pulumi import automation


def tend(stack: automation.Stack) -> bool:
    """One round. A failed one, such as a stockout in every zone, is left to the next."""
    try:
        result = stack.up(refresh=True, color="never")
    except automation.CommandError as error:
        print(f"This round failed:\n{error}", file=sys.stderr, flush=True)
        return False
    counts = result.summary.resource_changes or {}
    words = {automation.OpType.CREATE: "created", automation.OpType.REPLACE: "replaced"}
    made = [f"{word} {counts[step]}" for step, word in words.items() if counts.get(step)]
    print(", ".join(made) or "nothing was lost", flush=True)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description="Replace preempted TPUs, again and again.")
    parser.add_argument("project", help="the folder of a Pulumi project")
    parser.add_argument("--stack", default="dev", help="a stack that exists")
    parser.add_argument("--every", type=float, default=300, help="seconds between rounds")
    parser.add_argument("--rounds", type=int, help="stop after this many")
    options = parser.parse_args()

    stack = automation.select_stack(options.stack, work_dir=options.project)
    for finished in itertools.count(1):
        healthy = tend(stack)
        if finished == options.rounds:
            break
        time.sleep(options.every)
    return 0 if healthy else 1


if __name__ == "__main__":
    sys.exit(main())
