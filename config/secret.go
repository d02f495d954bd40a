package config

import (
	"fmt"
	"io"
	"log/slog"
)

const mask = "******"

// String returns the mask.
func (Secret) String() string { return mask }

// Format writes the mask, whatever the verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, mask) }

// LogValue gives slog the mask.
func (Secret) LogValue() slog.Value { return slog.StringValue(mask) }

// MarshalText gives JSON, YAML and other encoders the mask.
func (Secret) MarshalText() ([]byte, error) { return []byte(mask), nil }
