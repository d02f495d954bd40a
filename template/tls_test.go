package template_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/springhare/springhare/config"
	"github.com/springhare/springhare/internal/rig"
	"github.com/springhare/springhare/template"
)

// alias forwards to a port from a loopback address that the broker's
// certificate does not name.
func alias(t *testing.T, port int) string {
	l, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil { // macOS has only one IPv4 loopback address
		l, err = net.Listen("tcp", "[::1]:0")
	}
	must(t, err)
	t.Cleanup(func() { l.Close() })
	pipe := func(to, from net.Conn) { _, _ = io.Copy(to, from); to.Close() }
	go func() {
		for in, err := l.Accept(); err == nil; in, err = l.Accept() {
			if out, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", port)); err == nil {
				go pipe(in, out)
				go pipe(out, in)
			}
		}
	}()
	return l.Addr().String()
}

func TestTLS(t *testing.T) {
	t.Parallel()
	b := rig.OwnBroker(t)
	q := b.Queue(t, nil)
	load := func(yaml string) *template.Template {
		path := filepath.Join(t.TempDir(), "config.yaml")
		must(t, os.WriteFile(path, []byte("rabbitmq:\n  "+yaml), 0o600))
		cfg, err := config.Load(path)
		must(t, err)
		return open(t, cfg)
	}
	amqps := fmt.Sprintf("addresses: amqps://localhost:%d\n  ", b.TLS.Port)
	ca := fmt.Sprintf("ssl.ca-file: %s\n  ", b.TLS.CAFile)
	wrongName := "addresses: amqps://" + alias(t, b.TLS.Port) + "\n  "
	for _, yaml := range []string{
		amqps + ca,
		fmt.Sprintf("host: 127.0.0.1\n  port: %d\n  ssl.enabled: true\n  ", b.TLS.Port) + ca,
		amqps + ca + fmt.Sprintf("ssl.cert-file: %s\n  ssl.key-file: %s", b.TLS.CertFile, b.TLS.KeyFile),
		amqps + "ssl.validate-server-certificate: false",
		wrongName + ca + "ssl.verify-hostname: false",
	} {
		must(t, template.SendAll(t.Context(), load(yaml), "", q, [][]byte{nil, make([]byte, 1<<20), {1}}))
	}
	peers, err := b.Ctl("list_connections", "peer_cert_subject")
	if must(t, err); !strings.Contains(peers, "CN=client") {
		t.Errorf("the broker saw no client certificate: %q", peers)
	}
	for yaml, text := range map[string]string{
		amqps:                                    "unknown authority",
		wrongName + ca:                           "is valid for",
		wrongName + "ssl.verify-hostname: false": "unknown authority",
		"addresses: amqps://" + b.Addr():         "does not speak TLS",
	} {
		wantError(t, load(yaml).ConvertAndSend(t.Context(), "", q, ""), template.ErrNotSent, text, "ssl.")
	}
	wantError(t, load(fmt.Sprintf("host: 127.0.0.1\n  port: %d", b.TLS.Port)).Ping(t.Context()), nil, "ssl.enabled")
}
