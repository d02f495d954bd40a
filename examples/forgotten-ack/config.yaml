rabbitmq:
  template:
    receive-timeout: 10s
  listener:
    handlers:
      forgetful:
        queues: [invoices]
        unsettled-warning: 500ms   # 30s by default
        shutdown-timeout: 500ms    # 10s by default
  topology:
    queues:
      - name: invoices
