package config

import (
	"math"
	"slices"
	"strings"
	"time"
)

// key is one row of the table that drives binding, validation, Entries, the
// reference and the JSON Schema.
type key struct {
	name string
	value
	// doc starts with + for a key that Spring lacks. For a key that is unused or
	// refused, it is also the message.
	doc string
}

var (
	ignored = value{kind: kindIgnored}
	unused  = value{kind: kindUnused}
	refused = value{kind: kindRefused}
)

const (
	anyDuration = time.Duration(math.MinInt64)

	docConfirms  = "Every send is confirmed, and returned if it has no route."
	docCache     = "Connections and channels are managed for you."
	docStore     = "Describes a Java key store."
	docTelemetry = "Telemetry is switched on in code."
	docStream    = "The stream protocol is not spoken."
)

// keys lists what sits under the root, apart from the listener blocks.
func (c *Config) keys() []key {
	t := &c.Template
	return slices.Concat([]key{
		{"host", host(&c.Host), "The broker, when `addresses` is not set."},
		{"port", zeroUnset(integer(&c.Port, 0, math.MaxUint16)), "Unset means 5672, or 5671 with TLS."},
		{"addresses", value{kind: kindList}, "Brokers to try, each `[amqp[s]://][user[:password]@]host[:port][/vhost]`."},
		{"address-shuffle-mode", choice(&c.AddressShuffleMode, ShuffleNone, ShuffleRandom, ShuffleInOrder), "Start at the first address, at a random one, or at the next for each connection."},
		{"username", verbatim(&c.Username, nil), "The account."},
		{"password", verbatim(&c.Password, nil), "Its password."},
		{"virtual-host", virtualHost(&c.VirtualHost), "Taken as written: `/shop` and `shop` differ."},
		{"connection-name", verbatim(&c.ConnectionName, nil), "+Shown in the broker's list of connections. Empty means the program's name."},
		{"requested-heartbeat", heartbeat(&c.RequestedHeartbeat), "A bare number is seconds. 0 takes the broker's offer."},
		{"requested-channel-max", integer(&c.RequestedChannelMax, 0, math.MaxUint16), "Channels per connection. 0 takes the broker's offer."},
		{"connection-timeout", duration(&c.ConnectionTimeout, 0), "Bounds one dial and its handshake. 0 means no limit."},
		{"channel-rpc-timeout", duration(&c.ChannelRPCTimeout, 0), "Bounds a declare or a subscribe. 0 means no limit."},
		{"max-inbound-message-body-size", size(&c.MaxInboundMessageBodySize), "The largest body received, after decompression too."},
		{"startup", choice(&c.Startup, StartupWait, StartupBackground), "+Whether the start waits for the broker."},
		{"dynamic", boolean(&c.Dynamic), "`false` declares nothing on the broker."},
		{"publisher-confirm-type", ignored, docConfirms},
		{"publisher-returns", ignored, docConfirms},
		{"publisher-confirms", ignored, docConfirms},
	}, rows(ignored, docCache, "cache.channel.size cache.channel.checkout-timeout cache.connection.mode cache.connection.size"), []key{
		{"ssl.enabled", boolean(&c.SSL.Enabled), "Use TLS. A bundle or a PEM file implies it, and the first address's scheme overrides it."},
		{"ssl.ca-file", pemFile(&c.SSL.CAFile), "+The CAs to trust, in PEM. Empty means the system's."},
		{"ssl.cert-file", pemFile(&c.SSL.CertFile), "+The client's certificate chain, in PEM."},
		{"ssl.key-file", pemFile(&c.SSL.KeyFile), "+The client's unencrypted private key, in PEM."},
		{"ssl.bundle", value{kind: kindText}, "Takes those three files from `spring.ssl.bundle.pem.NAME`."},
		{"ssl.algorithm", tlsVersion(&c.SSL.Algorithm), "The lowest version accepted."},
		{"ssl.validate-server-certificate", boolean(&c.SSL.ValidateServerCertificate), "`false` trusts any certificate."},
		{"ssl.verify-hostname", boolean(&c.SSL.VerifyHostname), "`false` still verifies the chain."},
		{"ssl.key-store", refused, "Java key stores are not read. Export it to PEM and write `ssl.cert-file` and `ssl.key-file`."},
		{"ssl.trust-store", refused, "Java trust stores are not read. Export it to PEM and write `ssl.ca-file`."},
	}, rows(ignored, docStore, "ssl.key-store-type ssl.key-store-password ssl.key-store-algorithm ssl.trust-store-type ssl.trust-store-password ssl.trust-store-algorithm"), []key{
		{"template.exchange", short(&t.Exchange), "For a send whose exchange and key are both empty."},
		{"template.routing-key", short(&t.RoutingKey), "For a send whose exchange and key are both empty."},
		{"template.default-receive-queue", short(&t.DefaultReceiveQueue), "For a `Receive` whose queue is empty."},
		{"template.mandatory", boolean(&t.Mandatory), "A send that reaches no queue is an error."},
		{"template.send-timeout", duration(&t.SendTimeout, time.Millisecond), "+Bounds a send whose context has no deadline."},
		{"template.reply-timeout", duration(&t.ReplyTimeout, anyDuration), "Bounds a request. Below 0, only its context does."},
		{"template.receive-timeout", duration(&t.ReceiveTimeout, anyDuration), "How long `Receive` waits on an empty queue. Below 0, until its context ends."},
		{"template.max-message-size", size(&t.MaxMessageSize), "+The largest body sent. Keep it at the broker's `max_message_size`."},
	}, t.Retry.keys("template.retry."), []key{
		{"template.observation-enabled", ignored, docTelemetry},
		{"template.allowed-list-patterns", ignored, "Java objects are never deserialised."},
		{"template.queue", unused, "Spring Boot dropped this key. Write `template.default-receive-queue`."},
		{"listener.type", value{kind: kindChoice, words: []string{"simple", "direct"}}, "Which block is read, `listener.simple` by default. `stream` is refused."},
		{"topology.exchanges", value{kind: kindEntries}, "+Exchanges to declare."},
		{"topology.queues", value{kind: kindEntries}, "+Queues to declare."},
	}, rows(unused, docStream, "listener.stream.native-listener listener.stream.observation-enabled stream.host stream.port stream.virtual-host stream.username stream.password stream.name stream.ssl.enabled stream.ssl.bundle"))
}

func rows(v value, doc, names string) (keys []key) {
	for name := range strings.FieldsSeq(names) {
		keys = append(keys, key{name, v, doc})
	}
	return keys
}

func (r *Retry) keys(prefix string) []key {
	keys := []key{
		{prefix + "enabled", boolean(&r.Enabled), "The other retry keys do nothing without it."},
		{prefix + "max-attempts", integer(&r.MaxAttempts, 1, math.MaxInt), "Calls in all, the first included."},
		{prefix + "max-retries", retries(&r.MaxAttempts), "Spring Boot 4's spelling: calls after the first."},
		{prefix + "initial-interval", duration(&r.InitialInterval, 0), "The pause after the first failure."},
		{prefix + "multiplier", multiplier(&r.Multiplier), "How much each pause grows."},
		{prefix + "max-interval", duration(&r.MaxInterval, 0), "The longest pause."},
	}
	for i := range keys {
		keys[i].value = r.ifEnabled(keys[i].value)
	}
	return keys
}

// ifEnabled lets a disabled Retry be the zero value.
func (r *Retry) ifEnabled(v value) value {
	if !r.Enabled {
		v.check = nil
	}
	return v
}

// keys lists listener.simple.
func (s *Settings) keys() []key {
	return append([]key{
		{"concurrency", workers(&s.Concurrency), "Calls of the handler that may run at once."},
		{"max-concurrency", zeroUnset(integer(&s.MaxConcurrency, 0, math.MaxUint16)), "If set, the worker count: there is no scaling."},
	}, s.sharedKeys()...)
}

// directKeys lists listener.direct.
func (s *Settings) directKeys() []key {
	return append([]key{
		{"consumers-per-queue", workers(&s.Concurrency), "Under `listener.direct`, in place of `concurrency` and `max-concurrency`."},
	}, s.sharedKeys()...)
}

// handlerKeys lists an entry of listener.handlers.
func (s *Settings) handlerKeys() []key {
	return append([]key{
		{"queues", value{kind: kindList}, "+In a handler's entry: its queues, in place of those in code or the one with its name."},
	}, s.keys()...)
}

func (s *Settings) sharedKeys() []key {
	return slices.Concat([]key{
		{"prefetch", prefetch(&s.Prefetch), "Unacked messages per worker; `auto` sizes it from measurements. Unset, a listener holds 250, or twice what its workers can use if that is more."},
		{"acknowledge-mode", choice(&s.AcknowledgeMode, AckAuto, AckManual, AckNone), "`none` acks before the call. Otherwise the handler's kind decides who acks."},
		{"auto-startup", boolean(&s.AutoStartup), "`false` leaves the listener paused at the start."},
		{"default-requeue-rejected", boolean(&s.DefaultRequeueRejected), "Whether an error requeues the message."},
		{"missing-queues-fatal", boolean(&s.MissingQueuesFatal), "Whether a missing queue fails the start. Under `listener.direct` the default is `false`."},
		{"de-batching-enabled", boolean(&s.DeBatchingEnabled), "`false` hands a packed message over whole."},
		{"exclusive", boolean(&s.Exclusive), "+Ask to be the queue's only consumer."},
		{"requeue-delay.initial", duration(&s.RequeueDelay.Initial, 0), "+The pause before a requeue. It doubles while failures go on."},
		{"requeue-delay.max", duration(&s.RequeueDelay.Max, 0), "+The longest such pause."},
	}, s.Retry.keys("retry."), []key{
		{"retry.mode", s.Retry.ifEnabled(choice(&s.Retry.Mode, RetryInPlace, RetryQueue)), "+Where a message waits between attempts."},
		{"dead-letter", choice(&s.DeadLetter, DeadLetterAuto, DeadLetterPark, DeadLetterReject), "+What giving up does: copy the message to the dead-letter queue, or reject it."},
		{"dead-letter-queue", short(&s.DeadLetterQueue), "+Empty means the queue's name with `.dlq` added."},
		{"delivery-limit", integer(&s.DeliveryLimit, -1, math.MaxInt), "+A quorum queue's limit, which AMQP does not reveal. -1 means none."},
		{"handler-timeout", duration(&s.HandlerTimeout, 0), "+Bounds one call's context. 0 means no limit."},
		{"shutdown-timeout", duration(&s.ShutdownTimeout, 0), "+How long a stop waits for running calls."},
		{"unsettled-warning", duration(&s.UnsettledWarning, time.Millisecond), "+How long a `Manual` handler may leave a delivery open before the log says so."},
		{"batch-size", zeroUnset(integer(&s.BatchSize, 0, math.MaxUint16)), "Messages per call of a `Batch` handler. Unset means 100."},
		{"batch-wait", duration(&s.BatchWait, 0), "+How long a part-filled batch waits after its first message."},
		{"retry.stateless", ignored, "See `retry.mode`."},
		{"consumer-batch-enabled", ignored, "A `Batch` handler gets batches, and no other does."},
		{"force-stop", ignored, "A stop always returns untouched messages to the queue."},
		{"idle-event-interval", ignored, "There are no idle events."},
		{"observation-enabled", ignored, docTelemetry},
		{"transaction-size", unused, "Spring Boot dropped this key. Write `batch-size`."},
	})
}

func (e *Exchange) keys() []key {
	return []key{
		{"name", short(&e.Name), "Required."},
		{"type", exchangeType(&e.Type), "Or a plugin's `x-` type."},
		{"durable", negated(&e.Transient), "Survives a restart of the broker."},
		{"auto-delete", boolean(&e.AutoDelete), "Deleted with its last binding."},
		{"internal", boolean(&e.Internal), "Only other exchanges may send to it."},
		{"arguments", value{kind: kindArguments}, "AMQP arguments, with their keys as written."},
		{"bindings", value{kind: kindEntries}, "Routes from other exchanges into this one."},
	}
}

func (q *Queue) keys() []key {
	return []key{
		{"name", short(&q.Name), "Required."},
		{"type", zeroUnset(choice(&q.Type, "", Classic, Quorum)), "Unset leaves the choice to the broker."},
		{"durable", negated(&q.Transient), "Survives a restart of the broker."},
		{"exclusive", boolean(&q.Exclusive), "Belongs to one connection, and ends with it."},
		{"auto-delete", boolean(&q.AutoDelete), "Deleted when its last consumer leaves."},
		{"dead-letter-exchange", optional(&q.DeadLetterExchange), "Gets rejected and expired messages. `\"\"` is the default exchange."},
		{"dead-letter-routing-key", short(&q.DeadLetterRoutingKey), "Replaces their routing key."},
		{"message-ttl", zeroUnset(duration(&q.MessageTTL, 0)), "How long a message may wait, in whole milliseconds."},
		{"max-length", zeroUnset(integer(&q.MaxLength, 0, math.MaxInt)), "The most messages that may wait."},
		{"max-priority", zeroUnset(integer(&q.MaxPriority, 0, math.MaxUint8)), "The highest priority of a classic queue."},
		{"single-active-consumer", boolean(&q.SingleActiveConsumer), "One consumer gets every message, and the others stand by."},
		{"arguments", value{kind: kindArguments}, "AMQP arguments, with their keys as written."},
		{"bindings", value{kind: kindEntries}, "Routes from exchanges into this queue."},
	}
}

func (b *Binding) keys() []key {
	return []key{
		{"exchange", short(&b.Exchange), "The source. Required."},
		{"key", short(&b.Key), "The routing key or pattern."},
		{"routing-key", value{kind: kindText, set: short(&b.Key).set}, "Another name for `key`."},
		{"arguments", value{kind: kindArguments}, "For a headers exchange: `x-match` and the headers to match."},
	}
}
