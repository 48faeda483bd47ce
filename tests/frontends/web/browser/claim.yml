initial_state: new
initial_memory: {amount: 50, people: 0}
states: [new, checked, paid]
transitions:
  - trigger: split
    source: new
    dest: checked
    inputs: [amount, people]
    outputs:
      - {key: share, jinja: "{{ amount / people }}"}
    on_error: alone
  - trigger: alone
    source: new
    dest: checked
    inputs: [error]
    outputs:
      - parallel:
          - {key: payer, jinja: Ann}
          - {key: method, jinja: cash}
  - trigger: pay
    source: checked
    dest: paid
    inputs: [amount, payer]
    approval: moderator
    outputs:
      - {key: receipt, jinja: "{{ payer }} paid {{ amount }}"}
