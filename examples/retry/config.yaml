rabbitmq:
  listener:
    handlers:
      payments:
        retry:
          enabled: true
          max-attempts: 3
          initial-interval: 100ms
          multiplier: 2
  topology:
    queues:
      - name: payments
