package config

import "time"

// Config is everything under the file's root. Start from Load or Default: a
// bare Config{} is refused, as its zero values are unsafe.
type Config struct {
	// Host and Port name the broker when Addresses is empty. Port 0 means
	// 5672, or 5671 with TLS.
	Host string
	Port int
	// Addresses is the failover list, each entry host:port.
	Addresses          []string
	AddressShuffleMode ShuffleMode
	Username           string
	Password           Secret
	VirtualHost        string
	SSL                SSL

	// ConnectionName shows in the broker's list of connections. Empty means
	// the program's name.
	ConnectionName string
	// RequestedHeartbeat of 0 takes the broker's offer.
	RequestedHeartbeat time.Duration
	// RequestedChannelMax of 0 takes the broker's offer.
	RequestedChannelMax int
	// ConnectionTimeout bounds one dial and its handshake; 0 means no limit.
	ConnectionTimeout time.Duration
	// ChannelRPCTimeout bounds a declare or a subscribe; 0 means no limit.
	ChannelRPCTimeout time.Duration
	// MaxInboundMessageBodySize bounds a received body in bytes, after
	// decompression too.
	MaxInboundMessageBodySize int
	Startup                   Startup
	// Dynamic false declares nothing on the broker.
	Dynamic bool

	Template Template
	Listener Listener
	Topology Topology

	// Warnings are the doubtful things that loading found and let pass.
	Warnings []string
}

// Secret is text that prints masked. Convert it to string to read it.
type Secret string

// ShuffleMode is the order in which addresses are tried.
type ShuffleMode string

// The values of address-shuffle-mode.
const (
	ShuffleNone    ShuffleMode = "none"
	ShuffleRandom  ShuffleMode = "random"
	ShuffleInOrder ShuffleMode = "inorder"
)

// Startup says whether Start waits for the broker.
type Startup string

// The values of startup.
const (
	StartupWait       Startup = "wait"
	StartupBackground Startup = "background"
)

// SSL configures TLS. The files are PEM.
type SSL struct {
	Enabled bool
	// CAFile of "" means the system's roots.
	CAFile            string
	CertFile, KeyFile string
	// Algorithm is the lowest version accepted: TLSv1.2 or TLSv1.3.
	Algorithm                 string
	ValidateServerCertificate bool
	VerifyHostname            bool
}

// Template configures sending.
type Template struct {
	// Exchange and RoutingKey apply to a send whose exchange and key are both "".
	Exchange, RoutingKey string
	// DefaultReceiveQueue applies to a Receive whose queue is "".
	DefaultReceiveQueue string
	Mandatory           bool
	// SendTimeout applies when the context has no deadline.
	SendTimeout time.Duration
	// ReplyTimeout bounds a request; below 0, only its context does.
	ReplyTimeout time.Duration
	// ReceiveTimeout is how long Receive waits on an empty queue; below 0, until
	// its context ends.
	ReceiveTimeout time.Duration
	// MaxMessageSize is the largest body sent, in bytes. Keep it at the broker's
	// max_message_size.
	MaxMessageSize int
	Retry          Retry
}

// Retry is a back-off policy. Its other fields do nothing unless Enabled.
type Retry struct {
	Enabled bool
	// MaxAttempts counts every call, the first included.
	MaxAttempts     int
	InitialInterval time.Duration
	Multiplier      float64
	MaxInterval     time.Duration
	// Mode applies to listeners only.
	Mode RetryMode
}

// RetryMode says where a message waits between attempts.
type RetryMode string

// The values of retry.mode.
const (
	RetryInPlace RetryMode = "in-place"
	RetryQueue   RetryMode = "queue"
)

// Listener configures consuming.
type Listener struct {
	// Simple applies to every handler.
	Simple Settings
	// Handlers holds entries by handler name.
	Handlers map[string]Handler
}

// Handler is one handler's entry.
type Handler struct {
	Queues []string
	// Settings, if not nil, stands in for Listener.Simple as a whole: copy
	// Simple and change the copy.
	Settings *Settings
}

// For returns the settings of the handler with this name.
func (l Listener) For(name string) Settings {
	if s := l.Handlers[name].Settings; s != nil {
		return *s
	}
	return l.Simple
}

// PrefetchAuto is the Prefetch that sizes the window from measurements.
const PrefetchAuto = -1

// Settings is how one handler consumes.
type Settings struct {
	// Prefetch is per worker. 0 means unset; see also PrefetchAuto.
	Prefetch    int
	Concurrency int
	// MaxConcurrency, if not 0, is the worker count.
	MaxConcurrency         int
	AcknowledgeMode        AcknowledgeMode
	AutoStartup            bool
	DefaultRequeueRejected bool
	// MissingQueuesFatal false lets the start go on without a queue, which is
	// consumed once it exists.
	MissingQueuesFatal bool
	// DeBatchingEnabled false hands a packed message over whole.
	DeBatchingEnabled bool
	// Exclusive asks to be the queue's only consumer.
	Exclusive    bool
	RequeueDelay RequeueDelay
	Retry        Retry
	DeadLetter   DeadLetter
	// DeadLetterQueue of "" means <queue>.dlq.
	DeadLetterQueue string
	// DeliveryLimit is a quorum queue's limit, which AMQP does not reveal; -1
	// means none.
	DeliveryLimit int
	// HandlerTimeout of 0 means none.
	HandlerTimeout  time.Duration
	ShutdownTimeout time.Duration
	// UnsettledWarning is how long a Manual handler may leave a delivery open
	// before the log says so.
	UnsettledWarning time.Duration
	// BatchSize of 0 means unset: 100 for a Batch handler.
	BatchSize int
	// BatchWait is how long a part-filled batch waits after its first message.
	BatchWait time.Duration
}

// Workers returns how many calls of the handler may run at once.
func (s Settings) Workers() int { return max(s.Concurrency, s.MaxConcurrency) }

// RequeueDelay paces requeues: the pause doubles from Initial to Max while
// failures go on.
type RequeueDelay struct {
	Initial, Max time.Duration
}

// AcknowledgeMode says when a message is acked.
type AcknowledgeMode string

// The values of acknowledge-mode.
const (
	AckAuto   AcknowledgeMode = "auto"
	AckManual AcknowledgeMode = "manual"
	AckNone   AcknowledgeMode = "none"
)

// DeadLetter says what giving up on a message does.
type DeadLetter string

// The values of dead-letter.
const (
	DeadLetterAuto   DeadLetter = "auto"
	DeadLetterPark   DeadLetter = "park"
	DeadLetterReject DeadLetter = "reject"
)

// Default returns the configuration of a file that sets nothing.
func Default() Config {
	retry := Retry{MaxAttempts: 3, InitialInterval: time.Second, Multiplier: 1, MaxInterval: 10 * time.Second, Mode: RetryInPlace}
	return Config{
		Host:                      "localhost",
		AddressShuffleMode:        ShuffleNone,
		Username:                  "guest",
		Password:                  "guest",
		VirtualHost:               "/",
		SSL:                       SSL{Algorithm: "TLSv1.2", ValidateServerCertificate: true, VerifyHostname: true},
		RequestedHeartbeat:        10 * time.Second,
		RequestedChannelMax:       2047,
		ConnectionTimeout:         10 * time.Second,
		ChannelRPCTimeout:         30 * time.Second,
		MaxInboundMessageBodySize: 64 << 20,
		Startup:                   StartupWait,
		Dynamic:                   true,
		Template: Template{
			Mandatory:      true,
			SendTimeout:    30 * time.Second,
			ReplyTimeout:   5 * time.Second,
			MaxMessageSize: 16 << 20,
			Retry:          retry,
		},
		Listener: Listener{Simple: Settings{
			Concurrency:            1,
			AcknowledgeMode:        AckAuto,
			AutoStartup:            true,
			DefaultRequeueRejected: true,
			MissingQueuesFatal:     true,
			DeBatchingEnabled:      true,
			RequeueDelay:           RequeueDelay{Initial: 100 * time.Millisecond, Max: 30 * time.Second},
			Retry:                  retry,
			DeadLetter:             DeadLetterAuto,
			DeliveryLimit:          20,
			ShutdownTimeout:        10 * time.Second,
			UnsettledWarning:       30 * time.Second,
			BatchWait:              250 * time.Millisecond,
		}},
	}
}
