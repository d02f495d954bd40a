rabbitmq:
  listener:
    handlers:
      rows:
        batch-size: 4
        batch-wait: 1s   # then a part-filled batch goes as it is
  topology:
    queues:
      - name: rows
