package config

import "time"

// Topology is declared at start and after every reconnect, with no argument
// added.
type Topology struct {
	Exchanges []Exchange
	Queues    []Queue
}

// Arguments are AMQP arguments, with their keys as written.
type Arguments map[string]any

// Exchange describes an exchange. The zero value of each field is the default.
type Exchange struct {
	Name string
	// Type is direct (also for ""), fanout, topic, headers or a plugin's x- type.
	Type string
	// Transient is the file's durable: false.
	Transient  bool
	AutoDelete bool
	Internal   bool
	Arguments  Arguments
	// Bindings route from other exchanges into this one.
	Bindings []Binding
}

// QueueType is a queue's x-queue-type.
type QueueType string

// The queue types. "" leaves the choice to the broker.
const (
	Classic QueueType = "classic"
	Quorum  QueueType = "quorum"
)

// Queue describes a queue. The zero value of each field is the default, and
// sends no argument.
type Queue struct {
	Name string
	Type QueueType
	// Transient is the file's durable: false.
	Transient  bool
	Exclusive  bool
	AutoDelete bool
	// DeadLetterExchange points to "" for the default exchange.
	DeadLetterExchange   *string
	DeadLetterRoutingKey string
	MessageTTL           time.Duration
	MaxLength            int
	MaxPriority          int
	SingleActiveConsumer bool
	Arguments            Arguments
	Bindings             []Binding
}

// Binding routes messages from Exchange to the queue or exchange that holds it.
type Binding struct {
	Exchange  string
	Key       string
	Arguments Arguments
}
