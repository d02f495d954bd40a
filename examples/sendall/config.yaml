rabbitmq:
  topology:
    queues:
      - name: readings
      - name: readings.small
        max-length: 3
        arguments: {x-overflow: reject-publish}
