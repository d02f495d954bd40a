rabbitmq:
  topology:
    queues:
      - name: print-jobs
