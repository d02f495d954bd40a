rabbitmq:
  connection-name: admin-example
