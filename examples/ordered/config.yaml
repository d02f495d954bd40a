rabbitmq:
  listener:
    handlers:
      parcels:
        concurrency: 4
        retry: {enabled: true, initial-interval: 500ms}
  topology:
    queues:
      - name: parcels
