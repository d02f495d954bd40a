logging:
  pattern:
    dateformat: MM-dd HH:mm:ss:SSS
  level:
    com.example: debug
spring:
  application:
    name: consumer
  rabbitmq:
    host: localhost
    port: 5672
    virtual-host: /hmall
    username: hmall
    password: 123
    listener:
      simple:
        prefetch: 1
