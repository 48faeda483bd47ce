# yaml-language-server: $schema=../../docs/synth.schema.json
#
#   synapse synth run examples/synths/quiz.yml --executor lorem
#
# Without --executor, your own model sets and marks the questions.
description: Sets questions on a subject, and gives hints until the one that you pick is answered.
initial_state: start

states:
  - name: start
  - name: choosing
  - name: answering
    interface:
      - {key: shown, componentName: Markdown}
  - name: marked
  - name: passed
    interface:
      - {key: shown, componentName: Markdown}

transitions:
  - trigger: set_questions
    source: start
    dest: choosing
    inputs:
      - {key: subject, ui_type: text-field, description: "On what?", examples: [DNS, Roman history]}
    outputs:
      - key: questions
        prompt: Write three quiz questions on {{ subject }}, from easy to hard, each with its answer.
        schema:
          type: array
          minItems: 3
          maxItems: 3
          items:
            type: object
            required: [question, answer]
            properties:
              question: {type: string}
              answer: {type: string}

  - trigger: choose
    source: choosing
    dest: answering
    inputs:
      - key: chosen
        description: Pick a question
        ui_type: definition-list-select
        ui_params: {values: questions.*, titleKey: question, multiple: false}
    outputs:
      - key: shown
        jinja: "{{ chosen[0].question }}"

  - trigger: answer
    source: answering
    dest: marked
    inputs:
      - {key: attempt, ui_type: text-field, description: Your answer}
      - key: chosen
    outputs:
      - key: mark
        system_prompt: Mark a quiz answer. If it is wrong, give a hint that does not give the answer away.
        prompt: |
          Question: {{ chosen[0].question }}
          Right answer: {{ chosen[0].answer }}
          Given answer: {{ attempt }}
        schema:
          type: object
          required: [verdict, comment]
          properties:
            verdict: {enum: [right, wrong]}
            comment: {type: string}
        model_config: {temperature: 0}
      - {key: verdict, jq: .mark.verdict, schema: {type: string}}
      - {key: shown, jq: .mark.comment, schema: {type: string}}
    after: memory_key:verdict

  - {trigger: right, source: marked, dest: passed}

  - trigger: wrong
    source: marked
    dest: answering
    outputs:
      - {key: attempt, reset: true}

  - {trigger: another, source: passed, dest: choosing}
