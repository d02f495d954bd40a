rabbitmq:
  addresses: 127.0.0.1:1
  listener:
    handlers:
      greeter:
        queues: [names]
        retry: {enabled: true, mode: queue, max-attempts: 3, initial-interval: 1h, max-interval: 1h}
  topology:
    queues:
      - name: names
      - name: greetings
