"""The two tables of docs/performance.md. The other modules time one feature in more detail."""

from bench import doors, versus
from bench.harness import main


def run(bench):
    versus.run(bench)
    doors.run(bench)


main(run)
