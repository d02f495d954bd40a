rabbitmq:
  topology:
    queues:
      - name: hello
