package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/wire"
)

// Dial is the Dialer for RabbitMQ.
func Dial(ctx context.Context, cfg *config.Config, addr, role string) (Conn, error) {
	if cfg.ConnectionTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, cfg.ConnectionTimeout, errors.New("no answer within connection-timeout"))
		defer cancel()
	}
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the broker at %s (check host and port, or addresses): %w", addr, err)
	}
	s := newSocket(tcp)
	disarm := context.AfterFunc(ctx, func() { _ = s.Close() })
	c, err := handshake(s, cfg, addr, role)
	if !disarm() {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = s.Close()
		return nil, explain(err, cfg, addr)
	}
	s.silence.Store(int64(c.Config.Heartbeat * 3 / 2))
	s.expectBroker()
	conn := &amqpConn{conn: c, socket: s, rpcTimeout: cfg.ChannelRPCTimeout, done: make(chan struct{})}
	go conn.watch(c.NotifyClose(make(chan *amqp.Error, 1)), c.NotifyBlocked(make(chan amqp.Blocking, 1)))
	return conn, nil
}

func handshake(s *socket, cfg *config.Config, addr, role string) (*amqp.Connection, error) {
	// The stream hides the socket's deadlines: given them, amqp091-go wakes a
	// goroutine to move the read deadline after every frame.
	stream := struct {
		io.ReadWriter
		io.Closer
	}{s, s}
	if cfg.SSL.Enabled {
		settings, err := cfg.SSL.TLSConfig()
		if err != nil {
			return nil, Refusal{err}
		}
		settings.ServerName, _, _ = net.SplitHostPort(addr)
		secure := tls.Client(s, settings)
		if err := secure.Handshake(); err != nil {
			return nil, err
		}
		stream.ReadWriter = secure
	}
	properties := amqp.Table{
		"product":         "springhare",
		"platform":        "Go",
		"connection_name": cmp.Or(cfg.ConnectionName, filepath.Base(os.Args[0])) + " (" + role + ")",
	}
	return amqp.Open(stream, amqp.Config{
		SASL:       []amqp.Authentication{login{&amqp.PlainAuth{Username: cfg.Username, Password: string(cfg.Password)}, properties}},
		Vhost:      cfg.VirtualHost,
		ChannelMax: uint16(cfg.RequestedChannelMax),
		FrameSize:  wire.DefaultFrame,
		Heartbeat:  cfg.RequestedHeartbeat,
		Properties: properties,
		Locale:     "en_US",
	})
}

// login asks the broker to say so when it refuses a login. Otherwise it just
// hangs up, three seconds later, which looks the same as a network fault.
// amqp091-go fixes the capabilities just before it calls Response.
type login struct {
	*amqp.PlainAuth
	properties amqp.Table
}

func (l login) Response() string {
	if capabilities, ok := l.properties["capabilities"].(amqp.Table); ok {
		capabilities["authentication_failure_close"] = true
	}
	return l.PlainAuth.Response()
}

// explain names the setting behind a failed handshake.
func explain(err error, cfg *config.Config, addr string) error {
	refusal, _ := errors.AsType[*amqp.Error](err)
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return Refusal{fmt.Errorf("the certificate of the broker at %s is not trusted (check ssl.ca-file and the host name): %w", addr, err)}
	case strings.Contains(err.Error(), "remote error: tls:"): // amqp091-go keeps only the text
		return Refusal{fmt.Errorf("the broker at %s refused our TLS settings (check ssl.cert-file, ssl.key-file and ssl.algorithm): %w", addr, translate(err))}
	case errors.As(err, new(tls.RecordHeaderError)):
		return Refusal{fmt.Errorf("the broker at %s does not speak TLS (check port and ssl.enabled): %w", addr, err)}
	case refusal != nil && refusal.Server && refusal.Code == amqp.AccessRefused:
		return Refusal{fmt.Errorf("the broker at %s refused the login of %q (check username and password)", addr, cfg.Username)}
	case refusal != nil && refusal.Server && refusal.Code == amqp.NotAllowed:
		return Refusal{fmt.Errorf("the broker at %s refused the virtual host %q (check virtual-host, and the user's permissions): %w", addr, cfg.VirtualHost, translate(err))}
	case errors.Is(err, amqp.ErrCredentials), errors.Is(err, amqp.ErrVhost):
		return fmt.Errorf("the broker at %s hung up during login (check username, password and virtual-host)", addr)
	}
	return fmt.Errorf("no AMQP handshake with %s (check host, port and ssl.enabled): %w", addr, translate(err))
}

// translate keeps amqp091-go's error type inside this package.
func translate(err error) error {
	e, ok := errors.AsType[*amqp.Error](err)
	switch {
	case !ok:
		return err
	case e.Server:
		return &Error{Code: e.Code, Text: e.Reason}
	case strings.Contains(e.Reason, amqp.ErrSyntax.Reason), strings.Contains(e.Reason, amqp.ErrFrameTooLarge.Reason):
		return fmt.Errorf("%s; a queue probably holds a message whose headers are too deep, many or large for amqp091-go: remove it with another client", e.Reason)
	}
	return errors.New(e.Reason)
}
