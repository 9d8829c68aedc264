"""What was released stays."""

from pathlib import Path

import released


def test_names_arguments_and_grc_ids():
    now, lost = released.facts(), []
    lines = Path(released.__file__).with_suffix(".txt").read_text().splitlines()
    for subject, *known in (line.split("\t") for line in lines):
        lost += [(subject, fact) for fact in known if fact not in now.get(subject, [])]
        lost += [subject] * (subject not in now)
    assert len(lines) > 250 and lost == []
