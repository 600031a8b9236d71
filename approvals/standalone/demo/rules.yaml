rules:
  - name: Small refunds
    agent: refund
    tool: issue_refund
    when: recent_sum("amount", "order_id", "24h") <= 5000 && args.currency == "EUR"
    then: allow
  - name: Large refunds
    agent: refund
    tool: issue_refund
    when: args.amount > 20000
    groups: [finance]
    approvals: 2
    editable: [amount, reason]
    bounds:
      amount: {only: lower}
  - name: Small invoices
    agent: payables
    tool: pay
    when: args.amount < 500 && args.currency == "EUR"
    then: allow
  - name: Budget holder
    agent: payables
    tool: pay
    when: args.amount >= 500 && args.currency == "EUR"
    route:
      by: cost_centre
      to: {CC-ENG: [eng-managers], CC-OPS: [ops-managers]}
    groups: [finance]
  - name: Finance director
    agent: payables
    tool: pay
    when: args.amount > 10000 && args.currency == "EUR"
    groups: [directors]
    stage: 2
  - name: Change of bank details
    agent: payables
    tool: pay
    when: origin("iban") != "record"
    groups: [finance]
    confirm: second_factor
steps:
  - agent: calculator
    tool: multiply
    summary: Multiply {a} by {b}
  - agent: announcement
    node: add_headline
    repeatable: true
