# yaml-language-server: $schema=../../docs/synth.schema.json
#
#   synapse synth run examples/synths/incident.yml
#
# `synapse ingest runbooks/` first gives the assessment your own runbooks to go on.
description: Looks into a failing service, restarts it if an admin agrees, and writes the incident note.
initial_state: reported

states:
  - name: reported
  - name: assessed
    interface:
      - {key: briefing, componentName: Markdown}
  - name: restarted
  - name: resolved
    interface:
      - {key: note, componentName: Markdown}
  - name: escalated
    interface:
      - {key: note, componentName: Markdown}

transitions:
  - trigger: investigate
    source: reported
    dest: assessed
    inputs:
      - {key: service, ui_type: text-field, description: "Which service?", examples: [nginx]}
      - {key: symptom, ui_type: textarea, description: "What is wrong?"}
      - key: status
      - key: health
      - key: runbooks
      - key: assessment
    outputs:
      - key: status
        tool: get_service_status
        input_name_map: {name: service}
      - key: health
        function: system_health
      - key: runbooks
        rag: "{{ service }} {{ symptom }}"
      - key: assessment
        system_prompt: You are the engineer on call. Judge from the evidence alone.
        prompt: |
          Report about {{ service }}: {{ symptom }}
          Its state: {{ status.state }}
          The machine: {{ health }}
          {% for runbook in runbooks %}
          Runbook: {{ runbook.text }}
          {% endfor %}
        schema:
          type: object
          required: [cause, restart_helps]
          properties:
            cause: {type: string, description: "The likely cause, in one sentence."}
            restart_helps: {type: boolean}
        model_config: {temperature: 0}
      - key: briefing
        jinja: |
          **{{ service }}**: {{ status.state }}. {{ assessment.cause }}

          A restart {{ "should" if assessment.restart_helps else "will not" }} help.

  - trigger: restart
    source: assessed
    dest: restarted
    default: true
    when: assessment.restart_helps
    approval:
      role: admin
      reason: "{{ assessment.cause }}"
    inputs: [service, assessment]
    outputs:
      - key: status
        tool: restart_service
        input_name_map: {name: service}
    after: close

  # Of the transitions that share a trigger, the first whose guard holds is taken.
  - trigger: close
    source: restarted
    dest: resolved
    when: status.running
    inputs: [service, status, assessment]
    outputs:
      - key: note
        jinja: "Resolved: {{ service }} runs again after a restart. {{ assessment.cause }}"

  - trigger: close
    source: restarted
    dest: escalated
    inputs: [service, status, assessment]
    outputs:
      - key: note
        jinja: "Escalated: a restart left {{ service }} {{ status.state }}. {{ assessment.cause }}"

  - trigger: escalate
    source: assessed
    dest: escalated
    inputs: [service, assessment]
    outputs:
      - key: note
        jinja: "Escalated: {{ service }} was not restarted. {{ assessment.cause }}"
