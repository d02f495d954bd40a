rabbitmq:
  topology:
    queues:
      - name: emails
