package config_test

import (
	"fmt"
	"testing/fstest"

	"github.com/springhare/springhare/config"
)

func ExampleLoadFS() {
	files := fstest.MapFS{"application.yml": {Data: []byte(`
spring:
  rabbitmq:
    host: ${SHOP_MQ_HOST:mq.example.com}
    password: 0123
    listener:
      simple:
        prefetch: 1
      handlers:
        orders: {concurrency: 8}
`)}}
	cfg, err := config.LoadFS(files, "application.yml")
	if err != nil {
		fmt.Println(err)
		return
	}
	orders := cfg.Listener.For("orders")
	fmt.Println(cfg.Endpoints(), cfg.Password, orders.Prefetch, orders.Workers())
	// Output: [mq.example.com:5672] ****** 1 8
}

func ExampleDefault() {
	cfg := config.Default()
	cfg.Port = 70000
	cfg.Listener.Simple.Concurrency = 0
	fmt.Println(cfg.Validate())
	// Output:
	// port: 70000 is out of range; write at most 65535
	// listener.simple.concurrency: 0 is out of range; write at least 1
}
