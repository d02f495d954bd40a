rabbitmq:
  listener:
    simple:
      retry: {enabled: true, max-attempts: 2, initial-interval: 100ms}
  topology:
    queues:
      - name: telemetry.jobs
