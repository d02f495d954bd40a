package config

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// selfSigned writes a certificate for mq.test and its key to one file.
func selfSigned(t *testing.T) string {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{DNSNames: []string{"mq.test"}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	equal(t, err, nil)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	equal(t, err, nil)
	path := filepath.Join(t.TempDir(), "both.pem")
	data := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	equal(t, os.WriteFile(path, data, 0o600), nil)
	return path
}

func TestTLSConfigVerifies(t *testing.T) {
	own, other := selfSigned(t), selfSigned(t)
	cert, err := tls.LoadX509KeyPair(own, own)
	equal(t, err, nil)
	server, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{cert}})
	equal(t, err, nil)
	defer server.Close()
	go func() {
		for conn, err := server.Accept(); err == nil; conn, err = server.Accept() {
			_ = conn.(*tls.Conn).Handshake()
			conn.Close()
		}
	}()
	for _, c := range []struct {
		ca, name            string
		chain, hostname, ok bool
	}{
		{own, "mq.test", true, true, true},
		{own, "wrong.test", true, true, false},
		{other, "mq.test", true, true, false},
		{own, "wrong.test", true, false, true},
		{other, "mq.test", true, false, false},
		{other, "wrong.test", false, true, true},
	} {
		cfg, err := SSL{CAFile: c.ca, ValidateServerCertificate: c.chain, VerifyHostname: c.hostname}.TLSConfig()
		equal(t, err, nil)
		cfg.ServerName = c.name
		conn, err := net.Dial("tcp", server.Addr().String())
		equal(t, err, nil)
		if err := tls.Client(conn, cfg).Handshake(); (err == nil) != c.ok {
			t.Errorf("%+v: %v", c, err)
		}
		conn.Close()
	}
}

func TestTLSConfigFiles(t *testing.T) {
	own := selfSigned(t)
	cfg, err := SSL{CertFile: own, KeyFile: own, Algorithm: "TLSv1.3"}.TLSConfig()
	equal(t, err, nil)
	equal(t, len(cfg.Certificates), 1)
	equal(t, cfg.MinVersion, tls.VersionTLS13)
	_, err = SSL{CAFile: "tls_test.go"}.TLSConfig()
	wantError(t, err, "ssl.ca-file", "no PEM certificate")
	_, err = SSL{CertFile: own, KeyFile: selfSigned(t)}.TLSConfig()
	wantError(t, err, "ssl.key-file", "does not match")
}
