package config

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// TLSConfig reads the PEM files and returns a new client configuration, whether
// or not Enabled is set. ServerName is left for the dialer to fill in.
func (s SSL) TLSConfig() (*tls.Config, error) {
	cfg := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.Algorithm == "TLSv1.3" {
		cfg.MinVersion = tls.VersionTLS13
	}
	if s.CAFile != "" {
		pem, err := os.ReadFile(s.CAFile)
		if err != nil {
			return nil, fmt.Errorf("ssl.ca-file: %w", err)
		}
		cfg.RootCAs = x509.NewCertPool()
		if !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("ssl.ca-file: %q holds no PEM certificate", s.CAFile)
		}
	}
	if s.CertFile != "" || s.KeyFile != "" {
		cert, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("ssl.cert-file and ssl.key-file: %w", err)
		}
		cfg.Certificates = []tls.Certificate{cert}
	}
	// crypto/tls has one switch for both checks, so the chain alone is ours to verify.
	cfg.InsecureSkipVerify = !s.ValidateServerCertificate || !s.VerifyHostname
	if s.ValidateServerCertificate && !s.VerifyHostname {
		cfg.VerifyConnection = func(state tls.ConnectionState) error {
			return verifyChain(state.PeerCertificates, cfg.RootCAs)
		}
	}
	return cfg, nil
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	if len(chain) == 0 {
		return errors.New("tls: the broker sent no certificate")
	}
	opts := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, cert := range chain[1:] {
		opts.Intermediates.AddCert(cert)
	}
	if _, err := chain[0].Verify(opts); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
