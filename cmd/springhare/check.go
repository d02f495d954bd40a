package main

import (
	"bufio"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/springhare/springhare/config"
)

type checkCmd struct {
	File        string `arg:"" help:"The YAML file."`
	ShowSecrets bool   `help:"Print the password instead of a mask."`
}

// checkResult is what check prints with --json, for a bad file too.
type checkResult struct {
	Settings map[string]string `json:"settings"`
	Warnings []string          `json:"warnings"`
	Errors   []string          `json:"errors"`
}

func (cmd *checkCmd) Run(con *console) error {
	cfg, err := config.Load(cmd.File)
	result := checkResult{map[string]string{}, append([]string{}, cfg.Warnings...), []string{}}
	if err != nil {
		result.Errors = strings.Split(err.Error(), "\n")
	} else {
		result.Settings = cfg.Effective(cmd.ShowSecrets)
	}
	if cfg.SSL.Enabled {
		// Only a warning: a file is often checked where its certificates are not.
		if _, err := cfg.SSL.TLSConfig(); err != nil {
			result.Warnings = append(result.Warnings, err.Error())
		}
	}
	for _, warning := range result.Warnings {
		con.report("warning", warning)
	}
	if con.json {
		return errors.Join(err, con.printJSON(result))
	}
	out := bufio.NewWriter(con.stdout)
	for _, key := range slices.Sorted(maps.Keys(result.Settings)) {
		_, _ = fmt.Fprintf(out, "%s = %s\n", key, result.Settings[key]) // Flush returns the error.
	}
	return errors.Join(err, out.Flush())
}
