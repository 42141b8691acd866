"""Times rivals in turn, so that a change in the machine's load reaches them alike."""

import time

from tabulate import tabulate


def best_seconds(rivals, rounds=3, at_least=0.2):
    """Each rival's best time for one call, and what it returned. The first call warms up."""
    outputs = {name: work() for name, work in rivals.items()}
    best = dict.fromkeys(rivals, float("inf"))
    for _ in range(rounds):
        for name, work in rivals.items():
            calls, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < at_least:
                work()
                calls += 1
            best[name] = min(best[name], elapsed / calls)
    return best, outputs


def report(title, rows):
    print(f"\n### {title}\n\n{tabulate(rows, 'keys', 'github', disable_numparse=True)}", flush=True)
