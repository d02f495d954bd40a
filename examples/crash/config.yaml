rabbitmq:
  listener:
    simple:
      prefetch: 3            # what a worker may hold without an ack
      shutdown-timeout: 1s
  topology:
    queues:
      - name: tasks
