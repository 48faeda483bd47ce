import shlex
from pathlib import Path

from synapse.core import RunRequest


async def test_a_question_about_the_machine_is_read_rightly_or_not_at_all(system):
    lines = Path(__file__).with_name("questions.tsv").read_text().splitlines()[1:]
    wrong, missed, answerable = [], [], 0
    for request, label in (line.split("\t") for line in lines):
        name, *pairs = shlex.split(label)
        answerable += name != "-"
        if match := await system.synapse.match(RunRequest(request)):
            usual = {parameter.name: str(parameter.default) for parameter in match.version.parameters}
            given = usual | {key: str(value) for key, value in match.arguments.items()}
            if (match.version.name, given) != (name, usual | dict(pair.split("=", 1) for pair in pairs)):
                wrong.append((request, match.version.name, match.arguments))
        elif name != "-":
            missed.append(request)
    assert wrong == []
    assert len(missed) <= 0.05 * answerable, missed
