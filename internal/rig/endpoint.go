// Package rig gives the project's tests real RabbitMQ nodes on loopback, a
// proxy that breaks connections, and helpers to arrange and check queues.
//
// Most tests share one broker, which the withbroker command starts:
//
//	go run ./internal/rig/withbroker go test -race ./template
package rig

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/springhare/springhare/config"
)

const (
	// EnvBroker names the variable that holds the shared broker's amqp:// URL.
	EnvBroker = "SPRINGHARE_BROKER"
	// envRequire, if set, turns a skip for want of a broker into a failure.
	envRequire = "SPRINGHARE_REQUIRE_BROKER"
	// envVersion picks one of conda-forge's builds for the nodes we start.
	envVersion = "SPRINGHARE_RABBITMQ_VERSION"
	// envNode describes the shared broker in JSON, if it is a node of ours.
	envNode = "SPRINGHARE_NODE"
)

// Endpoint is a broker and an account on it.
type Endpoint struct {
	Host                      string
	Port                      int
	Username, Password, VHost string
	// TLS is zero unless the rig started the broker.
	TLS TLS

	ctl control
}

// Addr returns host:port.
func (e Endpoint) Addr() string { return net.JoinHostPort(e.Host, strconv.Itoa(e.Port)) }

// URL returns the amqp:// URL, password included.
func (e Endpoint) URL() string {
	u := url.URL{Scheme: "amqp", User: url.UserPassword(e.Username, e.Password), Host: e.Addr()}
	return u.String() + "/" + url.PathEscape(e.VHost)
}

// Config returns config.Default pointed at the endpoint.
func (e Endpoint) Config() config.Config {
	cfg := config.Default()
	cfg.Host, cfg.Port = e.Host, e.Port
	cfg.Username, cfg.Password, cfg.VirtualHost = e.Username, config.Secret(e.Password), e.VHost
	return cfg
}

// Via returns the same account, reached through p.
func (e Endpoint) Via(p *Proxy) Endpoint {
	e.Host, e.Port = loopback, p.ports.first
	return e
}

// Hmall returns the second account that the rig's nodes have: hmall, with the
// password 123, on the virtual host /hmall.
func (e Endpoint) Hmall() Endpoint {
	e.Username, e.Password, e.VHost = "hmall", "123", "/hmall"
	return e
}

func (e Endpoint) dial() (*amqp.Connection, error) {
	return amqp.DialConfig(e.URL(), amqp.Config{Dial: amqp.DefaultDial(10 * time.Second)})
}

// nodeDetails is what a URL cannot say about a node of ours.
type nodeDetails struct {
	URL string
	TLS TLS
	Ctl control
}

// Environ returns the variables that make the endpoint a child process's
// shared broker.
func (e Endpoint) Environ() []string {
	details, _ := json.Marshal(nodeDetails{e.URL(), e.TLS, e.ctl}) // strings cannot fail
	return []string{EnvBroker + "=" + e.URL(), envNode + "=" + string(details)}
}

// FromEnv returns the shared broker that the environment names.
func FromEnv() (Endpoint, error) {
	raw := os.Getenv(EnvBroker)
	uri, err := amqp.ParseURI(raw)
	if err != nil || uri.Scheme != "amqp" {
		// The parser's error would repeat the password.
		return Endpoint{}, errors.New(EnvBroker + " must have the form amqp://user:password@host:port/vhost, with each part percent-encoded")
	}
	e := Endpoint{Host: uri.Host, Port: uri.Port, Username: uri.Username, Password: uri.Password, VHost: uri.Vhost}
	if text := os.Getenv(envNode); text != "" {
		var details nodeDetails
		if err := json.Unmarshal([]byte(text), &details); err != nil {
			return Endpoint{}, fmt.Errorf("%s: %w", envNode, err)
		}
		if details.URL == raw {
			e.TLS, e.ctl = details.TLS, details.Ctl
		}
	}
	return e, nil
}
