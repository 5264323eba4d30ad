"""python -m comparisons: print docs/papers.md, and fail on any unexplained difference."""

import sys
from collections import Counter

from comparisons import gregorich, wu
from comparisons.entry import UNEXPLAINED

INTRODUCTION = """\
# The two papers, number by number

`python -m comparisons > docs/papers.md` writes this page, and the tests check it.

- **reproduced**: both engines give the printed value from the printed moments.
- **derived from printed values**: arithmetic, or a rule, gives it from other printed values.
- **apparent misprint**: the printed inputs give the value shown, not the printed one.
- **needs the raw data**: the papers do not print what it would take.

Gregorich's Table 2 reproduces with the Wishart likelihood only. His P, RMSEA and ECVI follow from
the Satorra-Bentler statistics. Wu, Li and Zumbo's data are not printed, so none of their models is
refitted. Twenty of their RMSEAs differ by under .02 from what their chi-squares give; the cause is
not established, and they are marked as needing the raw data. Their weak and strong levels are
called metric and scalar here."""


def main():
    sys.stdout.reconfigure(encoding="utf-8")
    papers = {"Gregorich (2006)": gregorich.entries(), "Wu, Li and Zumbo (2007)": wu.entries()}
    print(INTRODUCTION)
    for title, entries in papers.items():
        tally = "; ".join(
            f"{count} {status}" for status, count in Counter(e.status for e in entries).items()
        )
        print(
            f"\n## {title}\n\n{tally}.\n\n| Where | Paper | lavaan | semopy | Status"
            " |\n|---|--:|--:|--:|---|"
        )
        for entry in entries:
            print("| " + " | ".join(vars(entry).values()) + " |")
    return any(entry.status == UNEXPLAINED for entries in papers.values() for entry in entries)


if __name__ == "__main__":
    sys.exit(main())
