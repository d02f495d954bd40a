package config

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"
)

// Endpoints returns the brokers to try, each as host:port.
func (c Config) Endpoints() []string {
	if len(c.Addresses) == 0 {
		return []string{endpoint(c.Host, c.Port, c.SSL.Enabled)}
	}
	out := make([]string, len(c.Addresses))
	for i, text := range c.Addresses {
		// Validate reports an entry that does not parse.
		a, _ := parseAddress(text)
		out[i] = endpoint(a.host, a.port, c.SSL.Enabled)
	}
	return out
}

func endpoint(host string, port int, tls bool) string {
	if port == 0 && tls {
		port = 5671
	}
	return net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(cmp.Or(port, 5672)))
}

// address is one entry of addresses.
type address struct {
	host string
	port int
	// implied holds the keys that the entry sets besides host and port.
	implied map[string]string
	// decoded says that percent escapes changed the password.
	decoded bool
}

// parseAddress reads [amqp[s]://][user[:password]@]host[:port][/vhost]. It does
// not use net/url, as Spring takes passwords unescaped. Its errors never quote
// the text, which may hold one.
func parseAddress(text string) (address, error) {
	a := address{implied: map[string]string{}}
	unescape := func(s string) string { return s }
	if scheme, rest, ok := strings.Cut(text, "://"); ok && !strings.Contains(scheme, ":") {
		scheme = strings.ToLower(scheme)
		if scheme != "amqp" && scheme != "amqps" {
			return a, errors.New("the scheme must be amqp:// or amqps://")
		}
		a.implied["ssl.enabled"] = strconv.FormatBool(scheme == "amqps")
		text, unescape = rest, unescapeIfValid
	}
	if at := strings.LastIndex(text, "@"); at >= 0 {
		user, password, ok := strings.Cut(text[:at], ":")
		a.implied["username"] = unescape(user)
		if ok {
			a.implied["password"] = unescape(password)
			a.decoded = a.implied["password"] != password
		}
		text = text[at+1:]
	}
	if strings.Contains(text, "?") {
		return a, errors.New("an address takes no ?query; write its options as keys, such as requested-heartbeat")
	}
	text, vhost, ok := strings.Cut(text, "/")
	if ok {
		a.implied["virtual-host"] = cmp.Or(unescape(vhost), "/")
	}
	a.host = text
	if host, port, err := net.SplitHostPort(text); err == nil {
		n, err := strconv.ParseUint(port, 10, 16)
		if err != nil || n == 0 {
			return a, errors.New("the port must be a number from 1 to 65535")
		}
		a.host, a.port = host, int(n)
	}
	if !validHost(a.host) {
		return a, errors.New("write host:port, [IPv6]:port or amqp://user:password@host:port/vhost, with commas between entries")
	}
	return a, nil
}

func unescapeIfValid(s string) string {
	if decoded, err := url.PathUnescape(s); err == nil {
		return decoded
	}
	return s
}

func validHost(host string) bool {
	if _, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return true
	}
	return host != "" && !strings.ContainsFunc(host, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-._", r)
	})
}

func checkHost(host string) error {
	if host != "" && !validHost(host) {
		return errors.New("write one host name or IP address, in ASCII; a port goes in port, and a URL or several brokers in addresses")
	}
	return nil
}
