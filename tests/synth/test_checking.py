import copy
import json
import random

import jsonschema
import pytest
import yaml

from synapse.synth import DefinitionError, Synth, TransitionError
from synapse.synth.graph import mermaid
from synapse.synth.json_schema import definition_schema
from synapse.synth.lint import check
from synapse.synth.parser import load_definition
from synapse.synth.source_reader import KEYS
from tests.needs import ROOT, need_data
from tests.synth.machines import machine, step

GOOD = """\
initial_state: a
states:
  - name: a
  - name: b
transitions:
  - trigger: go
    source: a
    dest: b
    inputs:
      - key: animal
    outputs:
      - key: out
        jinja: |
          Hi {{ animal }} é
"""
UNSET = "Nothing sets animal"


def saved(workspace, content, name="s.yml"):
    (workspace / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


@pytest.mark.parametrize(
    ("old", "new", "severity", "line", "cause"),
    [
        ("dest: b", "dest: bb", "error", 8, "There is no state named bb. Did you mean b?"),
        ("dest: b", "dest: B", "error", 8, "There is no state named B. Did you mean b?"),
        ("initial_state: a", "description: x\ninitial_state:\xa0a", "error", 2, "no-break space"),
        (
            "initial_state: a",
            "description:\xa0x\ninitial_state: a",
            "error",
            2,
            "before has a no-break space",
        ),
        ("dest: b", "Dest: bb", "error", 8, "There is no state named bb"),
        ("dest: b", "dest: b\n    DEST: a", "warning", 9, "unknown, and ignored. Did you mean dest?"),
        ("source: a", "source a", "error", 7, "could not find expected ':'"),
        ("source: a", "source: 'a", "error", 7, "quoted scalar"),
        ("source: a", "source: c", "error", 7, "There is no state named c"),
        ("initial_state: a", "initial_state: z", "error", 1, "There is no state named z"),
        ("    dest: b\n", "", "error", 6, "dest is missing"),
        ("dest: b", "dest: b\n    after: nowhere", "error", 9, "No trigger named nowhere leaves b"),
        ("dest: b", "dest: a\n    after: go", "warning", 9, "runs until max_transitions"),
        ("dest: b", "dest: b\n    when: animal ==", "error", 9, "template is not valid"),
        ("dest: b", "dest: b\n    approval: boss", "error", 9, "one of requester, moderator, admin"),
        ("dest: b", "dest: b\n    dest: b", "warning", 9, "dest is given twice"),
        ("  - name: b", "  - name: b\n  - name: island", "warning", 5, "State island is unreachable"),
        ("{{ animal }}", "{{ aminal }}", "error", 13, "aminal is undeclared. Did you mean animal?"),
        ("{{ animal }}", "{{ animal", "error", 13, "template is not valid"),
        ("jinja:", "prompt:", "error", 12, "A prompt needs a schema"),
        ("jinja:", "jq:", "error", 13, "jq program is not valid"),
        ("jinja:", "jinga:", "error", 13, "would do nothing. Did you mean jinja?"),
        ("jinja:", "schema: {type: text}\n        prompt:", "error", 13, "Not valid: schema.type"),
        ("jinja:", "schema: {type: string, enum: [yes, no]}\n        prompt:", "error", 13, "needs quotes"),
        ("jinja:", "jq: .x\n        jinja:", "warning", 13, "one operation, and jinja comes first"),
        ("jinja:", "route: /x\n        jinja:", "warning", 13, "ignored without a tool"),
        ("dest: b", "dest: b\n    model_config: {executor: opnai}", "warning", 9, "no provider named"),
        ("key: animal", "{key: animal, ui_type: textfield}", "warning", 10, "Did you mean text-field?"),
        ("name: b", "{name: b, interface: [{key: oot}]}", "warning", 4, "named oot. Did you mean out?"),
        ("name: b", "{name: b, interface: [{componentName: Pie}]}", "warning", 4, "Use one of Markdown"),
        ("      - key: animal", "      - [animal]", "error", 10, "must be a mapping"),
        ("    source", "\tsource", "error", 7, "Indent with spaces"),
        ("|\n          Hi {{ animal }} é", "{{ animal }}", "error", 13, "Quote a value"),
    ],
)
def test_a_fault_is_named_with_its_file_line_and_cause(workspace, old, new, severity, line, cause):
    found = [str(problem) for problem in check(saved(workspace, GOOD.replace(old, new)))]
    assert any(text.startswith(f"s.yml:{line}: {severity}: ") and cause in text for text in found), found


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s.yml", "\ufeff" + GOOD.replace("\n", "\r\n")),
        ("s.YAML", f"---\n{GOOD}...\n"),
        ("s.yml", GOOD.replace("- name: ", "- ").replace("- key: animal", "- animal")),
        ("s.json", "\ufeff" + json.dumps(yaml.safe_load(GOOD), indent="\t")),
    ],
    ids=["windows", "markers", "bare names", "json"],
)
async def test_a_file_as_people_save_it_gives_the_same_result(workspace, name, content):
    assert [problem.message[:19] for problem in check(saved(workspace, content, name))] == [UNSET]
    assert await Synth(name).trigger("go", {"animal": "cat"}) == {"out": "Hi cat é"}


async def test_keys_and_keywords_may_be_in_any_case(workspace):
    text = GOOD.replace("dest: b", "Dest: b\n    APPROVAL: Moderator\n    Model_Config: {Executor: Lorem}")
    name = saved(workspace, text.replace("jinja:", "schema: {type: integer}\n        Prompt:"))
    assert [problem.message[:19] for problem in check(name)] == [UNSET]
    with pytest.raises(TransitionError, match="approval"):
        await Synth(name).trigger("go", {"animal": "cat"})
    outputs = await Synth(name, approve=lambda _: True).trigger("go", {"animal": "cat"})
    assert isinstance(outputs["out"], int)


async def test_names_that_yaml_reads_as_other_things_stay_as_typed(workspace):
    text = "initial_state: off\nstates: [off, {name: 1.10}]\n"
    text += "transitions: [{trigger: yes, source: off, dest: 1.10}]"
    synth = Synth(saved(workspace, text))
    await synth.trigger("yes")
    assert synth.current_state() == "1.10"


ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "The file is empty"),
        ("A list of states", "must be a mapping"),
        (f"```yaml\n{GOOD}```", "Remove the lines of backticks"),
        (GOOD.encode("utf-16"), "not UTF-8"),
        ("[" * 150 + "]" * 150, "nested more than 100 deep"),
        (ALIASES, "more than 1,000,000 values"),
        ("initial_memory: &m {self: *m}", "more than 1,000,000 values"),
        ("x: !!python/name:os.getcwd", "not valid YAML"),
        ("#" * 5_000_001, "larger than the limit"),
    ],
    ids=range(9),
)
def test_what_cannot_be_read_is_refused_with_the_cause(workspace, content, cause):
    with pytest.raises(DefinitionError, match=cause):
        Synth(saved(workspace, content))


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.filterwarnings("ignore::synapse.synth.InputWarning")
async def test_a_damaged_definition_is_reported_or_runs_and_never_crashes():
    draw = random.Random(0)
    quiz = yaml.safe_load((ROOT / "examples/synths/quiz.yml").read_text())
    ran = 0
    for _ in range(300):
        damaged = copy.deepcopy(quiz)
        holder, key = draw.choice(list(places(damaged)))
        holder[key] = draw.choice([None, "", "{{", 0, -1.5, True, [], [[]], {}, {"key": {}}, ["x", 1]])
        errors = [problem for problem in check(damaged) if problem.severity == "error"]
        try:
            synth = Synth(damaged, model_config={"executor": "lorem"})
            await synth.trigger("set_questions", {"subject": "sums"})
            ran += 1
        except DefinitionError:
            assert errors
        except TransitionError:
            pass
    assert 50 < ran < 300


def test_a_graph_is_mermaid_whatever_the_names():
    config = machine(step("go", "a", "the end", when="n > 1", approval="admin"), step("x; y", "a", "note"))
    assert mermaid(load_definition(config)).split("\n    ") == [
        "stateDiagram-v2",
        'state "the end" as _1',
        'state "note" as _2',
        "[*] --> a",
        "a --> _1: go [n #62; 1] (admin approves)",
        "a --> _2: x#59; y",
        "_1 --> [*]",
        "_2 --> [*]",
    ]


def test_the_published_schema_is_current_and_has_every_key():
    schema = definition_schema()
    assert json.loads((ROOT / "docs/synth.schema.json").read_text()) == schema, "Run `synapse synth schema`."
    jsonschema.Draft7Validator.check_schema(schema)
    levels = {"synth": schema, **schema["definitions"]}
    assert {name: set(level["properties"]) for name, level in levels.items()} == {
        n: set(k) for n, k in KEYS.items()
    }


def test_the_schema_takes_real_definitions_and_refuses_faulty_ones():
    validator = jsonschema.Draft7Validator(definition_schema())
    for file in (*(ROOT / "examples/synths").glob("*.yml"), *need_data("synths").glob("*.yml")):
        validator.validate(yaml.safe_load(file.read_text()))
    for old, new in (("    dest: b\n", ""), ("jinja", "prompt"), ("- key: animal", "- [animal]")):
        assert not validator.is_valid(yaml.safe_load(GOOD.replace(old, new)))
