"""What was released stays."""

from pathlib import Path

import released


def test_names_arguments_and_grc_ids():
    now, lost = released.facts(), []
    lines = Path(released.__file__).with_suffix(".txt").read_text().splitlines()
    for subject, *known in (line.split("\t") for line in lines):
        # An argument that was required may gain a default.
        kept = {form for fact in now.get(subject, []) for form in (fact, fact.partition("=")[0])}
        lost += [(subject, fact) for fact in known if fact not in kept]
        lost += [subject] * (subject not in now)
    assert len(lines) > 250 and lost == []
