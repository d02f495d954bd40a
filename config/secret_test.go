package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

func TestSecretIsMasked(t *testing.T) {
	c := Default()
	c.Password = "hunter2"
	var out bytes.Buffer
	for _, verb := range strings.Fields("%v %+v %#v %s %q %x %X %d %10.3s") {
		equal(t, fmt.Sprintf(verb, c.Password), mask)
		fmt.Fprintf(&out, verb, &c)
	}
	for _, h := range []slog.Handler{slog.NewTextHandler(&out, nil), slog.NewJSONHandler(&out, nil)} {
		slog.New(h).Info("loaded", "config", c, "password", c.Password)
	}
	equal(t, json.NewEncoder(&out).Encode(c), nil)
	equal(t, yaml.NewEncoder(&out).Encode(c), nil)
	fmt.Fprint(&out, c.Effective(false))
	if strings.Contains(out.String(), "hunter2") {
		t.Errorf("the password shows:\n%s", &out)
	}
}
