# yaml-language-server: $schema=../../docs/synth.schema.json
#
#   git log --format=%s -20 | jq -Rs '{version: "1.2", commits: .}' |
#     synapse synth run examples/synths/release_notes.yml --inputs -
description: Sorts commit subjects into release notes, and revises them on request.
initial_state: start
default_model_config: {temperature: 0.2}

states:
  - name: start
  - name: drafted
    interface:
      - {key: notes, componentName: Markdown}

transitions:
  - trigger: draft
    source: start
    dest: drafted
    inputs:
      - {key: version, ui_type: text-field, description: "Which version?"}
      - {key: commits, ui_type: textarea, description: "The commit subjects, one to a line"}
      - key: changes
    outputs:
      - key: subjects
        jq: .commits | split("\n")[] | select(test("\\S"))
      - key: changes
        loop:
          matrix: [{subject: subjects}]
          concurrency: 4
        system_prompt: Say what a commit means to the product's users. What they cannot notice is internal.
        prompt: "{{ subject }}"
        schema:
          type: object
          required: [kind, line]
          properties:
            kind: {enum: [new, fixed, internal]}
            line: {type: string, description: One short sentence.}
      - key: notes
        jinja: |
          # {{ version }}
          {% for kind, group in changes | rejectattr("kind", "eq", "internal") | groupby("kind") | reverse %}

          ## {{ kind | capitalize }}

          {% for change in group %}
          - {{ change.line }}
          {% endfor %}
          {% endfor %}

  - trigger: revise
    source: drafted
    dest: drafted
    inputs:
      - {key: wish, ui_type: textarea, description: "What should change?"}
      - key: notes
    outputs:
      - key: earlier_drafts
        append: [notes]
      - key: notes
        system_prompt: Revise these release notes as asked. Reply with the notes alone, in Markdown.
        prompt: |
          {{ notes }}

          Asked: {{ wish }}
        schema: {type: string}
