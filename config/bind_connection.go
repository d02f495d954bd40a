package config

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// general binds what is outside the listener blocks.
func (b *binder) general(settings []setting) {
	byName := map[string]entry{}
	for _, s := range settings {
		byName[s.name] = s.entry
	}
	addresses := b.addresses(byName["addresses"])
	var implied map[string]string
	if len(addresses) > 0 {
		implied = addresses[0].implied
	}
	for _, s := range settings {
		_, inAddress := implied[s.name]
		switch {
		case s.name == "ssl.enabled" && inAddress:
			if on, err := parseBool(s.entry.value.text); err != nil || strconv.FormatBool(on) != implied[s.name] {
				b.overridden(s.entry, byName["addresses"])
			}
		case inAddress, len(addresses) > 0 && (s.name == "host" || s.name == "port"):
			b.overridden(s.entry, byName["addresses"])
		case s.name == "listener.type":
			b.listenerType(s.entry)
		case s.name == "topology.exchanges":
			b.cfg.Topology.Exchanges = bindList(b, s.name, s.entry, b.exchange)
		case s.name == "topology.queues":
			b.cfg.Topology.Queues = bindList(b, s.name, s.entry, b.queue)
		case s.kind != kindRefused:
			b.set("", s)
		}
	}
	keys := b.cfg.keys()
	for _, name := range slices.Sorted(maps.Keys(implied)) {
		k, _ := find(keys, canonical(name))
		e := byName["addresses"]
		e.value = envEntry("", implied[name]).value
		b.set("", setting{k, e})
	}
	b.tls(settings, byName["ssl.bundle"])
	for _, a := range addresses {
		tls := cmp.Or(a.implied["ssl.enabled"], strconv.FormatBool(b.cfg.SSL.Enabled)) == "true"
		b.cfg.Addresses = append(b.cfg.Addresses, endpoint(a.host, a.port, tls))
	}
	b.doubts()
}

func (b *binder) addresses(e entry) (all []address) {
	if e.value == nil {
		return nil
	}
	for i, text := range b.list(e) {
		a, err := parseAddress(text)
		if err != nil {
			b.fail(e, "entry %d: %v", i+1, err)
			continue
		}
		all = append(all, a)
		if a.decoded && i == 0 {
			b.warn(e, "the password's %%XX escapes are decoded, which Spring Boot 3 does not do; write %%25 for a plain %%")
		}
		for _, name := range slices.Sorted(maps.Keys(a.implied)) {
			if a.implied[name] != all[0].implied[name] {
				b.warn(e, "entry %d: its %s is not used, as only the first entry sets that", i+1, name)
			}
		}
	}
	return all
}

// tls settles whether TLS is on, and the keys that matter only if it is.
func (b *binder) tls(settings []setting, bundle entry) {
	ssl := &b.cfg.SSL
	_, decided := b.origins["ssl.enabled"]
	off := decided && !ssl.Enabled
	for _, s := range settings {
		material := s.kind == kindRefused || s.name == "ssl.bundle" || strings.HasSuffix(s.name, "-file")
		switch {
		case !material || s.entry.value.empty():
		case off:
			b.warn(s.entry, "is not used, as %s turns TLS off", b.origins["ssl.enabled"].describe())
		case s.kind == kindRefused:
			b.set("", s)
		}
	}
	if off {
		return
	}
	if bundle.value != nil {
		b.bundle(bundle)
	}
	// Someone who names a certificate does not expect plain text.
	ssl.Enabled = ssl.Enabled || ssl.CAFile != "" || ssl.CertFile != ""
}

var bundleKeys = map[string]string{
	"truststore.certificate": "ssl.ca-file",
	"keystore.certificate":   "ssl.cert-file",
	"keystore.privatekey":    "ssl.key-file",
}

func (b *binder) bundle(e entry) {
	name, ok := b.text(e)
	if !ok || name == "" {
		return
	}
	entries := b.under("spring.ssl.bundle.pem." + canonical(name))
	if len(entries) == 0 {
		b.fail(e, "there is no spring.ssl.bundle.pem.%s, and Java key stores are not read; write ssl.ca-file, ssl.cert-file and ssl.key-file", name)
	}
	b.cfg.SSL.Enabled = true
	keys := b.cfg.keys()
	for _, e := range entries {
		if k, ok := find(keys, canonical(bundleKeys[e.id])); ok {
			b.set("", setting{k, e})
		} else {
			b.warn(e, "is not used; only a bundle's certificates and unencrypted private key are read")
		}
	}
}

// doubts warns of values that pass but were probably not meant.
func (b *binder) doubts() {
	c := &b.cfg
	for name, text := range map[string]string{"username": c.Username, "password": string(c.Password)} {
		switch {
		case text == "":
			b.warn(b.origins[name], "is empty; quote a value that starts with # or is spelt null")
		case strings.HasPrefix(text, "{cipher}") || strings.HasPrefix(text, "ENC("):
			b.warn(b.origins[name], "looks encrypted, but is sent as written; pass the plain value in ${NAME}")
		}
	}
	if whole := c.RequestedHeartbeat.Truncate(time.Second); whole != c.RequestedHeartbeat {
		c.RequestedHeartbeat = whole
		b.warn(b.origins["requested-heartbeat"], "is cut to %v, as AMQP counts whole seconds", whole)
	}
	if c.SSL.Enabled && !c.SSL.ValidateServerCertificate {
		b.warn(b.origins["ssl.validate-server-certificate"], "any server can pose as the broker; write ssl.ca-file instead")
	}
}
