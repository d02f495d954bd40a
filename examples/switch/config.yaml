rabbitmq:
  topology:
    queues:
      - name: accounts
