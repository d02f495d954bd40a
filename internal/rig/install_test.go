//go:build unix

package rig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestInstallChoosesItsSource(t *testing.T) {
	for _, tc := range []struct{ name, programs, version, want string }{
		{"micromamba first", "micromamba apt-get", "", "--override-channels -c conda-forge rabbitmq-server=4.2.5"},
		{"another version", "micromamba", "3.10.8", "rabbitmq-3.10.8 --override-channels -c conda-forge rabbitmq-server=3.10.8"},
		{"Debian", "apt-get sh sudo", "", "apt-get install -qq --no-install-recommends rabbitmq-server"},
		{"a version without micromamba", "apt-get", "3.10.8", "needs micromamba"},
		{"neither", "", "", "brew install rabbitmq"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			// Each stand-in only prints its arguments.
			bin := t.TempDir()
			for _, program := range strings.Fields(tc.programs) {
				must(t, os.WriteFile(filepath.Join(bin, program), []byte("#!/bin/sh\necho \"$@\"\n"), 0o700))
			}
			t.Setenv("PATH", bin)
			t.Setenv(envVersion, tc.version)
			var said strings.Builder
			if err := install(t.Context(), &said); err != nil {
				said.WriteString(err.Error())
			}
			if !strings.Contains(said.String(), tc.want) {
				t.Errorf("want %q in:\n%s", tc.want, &said)
			}
		})
	}
}
