description: Files a support ticket for an email, once a moderator agrees.
initial_state: new
initial_memory: {failures: 0}
states: [new, drafted, approved, filed, dropped, stuck]

transitions:
  - trigger: draft
    source: new
    dest: drafted
    inputs:
      - {key: sender, ui_type: text-field, description: "Who wrote?"}
      - {key: text, ui_type: textarea, description: "What did they write?"}
    outputs:
      - key: customer
        tool: desk
        route: /customers/{email}
        input_name_map: {email: sender}
        retry: 2
      - key: title
        prompt: "Write a one-line title for this support email: {{ text }}"
        schema: {type: string}
    after: review

  - trigger: review
    source: drafted
    dest: approved
    inputs: [title, customer]
    approval: {role: moderator, reason: "File a ticket for {{ customer.name }}?"}
    after: file
    on_refusal: drop

  - {trigger: drop, source: drafted, dest: dropped}

  - trigger: file
    source: approved
    dest: filed
    inputs: [title, customer, ticket]
    outputs:
      - key: ticket
        tool: desk
        route: POST /tickets
        input_name_map: {title: title, customer_id: "{{ customer.id }}"}
      - {key: note, jinja: "Filed ticket {{ ticket.id }}: {{ title }}"}
    on_error: failed

  # Of the transitions that share a trigger, the first whose guard holds is taken.
  - trigger: failed
    source: approved
    dest: approved
    when: error.status == 503 and failures < 2
    inputs: [error, failures]
    outputs:
      - {key: failures, jinja: "{{ failures + 1 }}", schema: {type: integer}}
    after: file

  - trigger: failed
    source: approved
    dest: stuck
    inputs: [error]
    outputs:
      - {key: note, jinja: "No ticket was filed. {{ error.message }}"}
