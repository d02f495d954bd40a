rabbitmq:
  template:
    reply-timeout: 10s
  topology:
    queues:
      - name: quotes
