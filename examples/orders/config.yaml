# yaml-language-server: $schema=../../docs/springhare.schema.json
rabbitmq:
  addresses: localhost:5672       # or SPRING_RABBITMQ_ADDRESSES
  username: ${MQ_USERNAME:guest}
  password: ${MQ_PASSWORD:guest}
  connection-name: orders
  listener:
    handlers:
      orders:
        queues: [orders.events]
        concurrency: 8            # customers at once
        retry: {enabled: true, max-attempts: 5, initial-interval: 200ms, multiplier: 2}
      payments:
        queues: [orders.payments]
        concurrency: 4
        handler-timeout: 5s
        # Waits 1 s, 3 s and 9 s in the broker, then parks in orders.payments.dlq.
        retry: {enabled: true, mode: queue, max-attempts: 4, initial-interval: 1s, multiplier: 3}
      audit:
        queues: [orders.audit]
        batch-size: 100
        batch-wait: 500ms
      status:
        queues: [orders.status]
        concurrency: 4
  topology:
    exchanges:
      - {name: orders, type: topic}
    queues:
      - name: orders.events
        type: quorum
        single-active-consumer: true   # keeps the order with several replicas
        bindings: [{exchange: orders, key: order.*}]
      - name: orders.payments
        type: quorum
        bindings: [{exchange: orders, key: payment.requested}]
      - name: orders.audit
        type: quorum
        bindings: [{exchange: orders, key: "#"}]
      - name: orders.status
