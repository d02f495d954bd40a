# yaml-language-server: $schema=docs/springhare.schema.json
# The configuration of `make demo`. docs/configuration.md lists every key.
rabbitmq:
  host: localhost
  port: 5672
  username: guest
  password: guest
  listener:
    # With no prefetch set, the broker deals messages out in turn. For fair
    # dispatch, where the faster handler gets more, add:
    # simple:
    #   prefetch: 1
    handlers:
      fast:
        queues: [work.queue]
      slow:
        queues: [work.queue]
  topology:
    # Declared at start and after every reconnect.
    queues:
      - name: work.queue
