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
