"""The benchmark behind bench/run and bench/line.

compare, line   the two commands; options holds what they share
workload        workload files, checked and expanded
process         child processes, and their end however we exit
server          installations, loaded data directories and running servers
turn            one timed run of one workload on one server
counting        instructions, atomics, cache resets and LWLock acquisitions
schedule        who runs when
results         what is saved, and its merging
stats           ratios, confidence intervals and verdicts
targets         the figures that the series must reach
report, line_report, charts   tables and pictures
hot_row_ladder  bench/hot-row-ladder
wait_sampling   bench/compare_wait_sampling
"""
import sys

if sys.version_info < (3, 11):
    sys.exit("error: the benchmark needs Python 3.11 or later")


class BenchError(Exception):
    """A fault that the user can mend; its text says how."""
