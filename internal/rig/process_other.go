//go:build !unix

package rig

import "syscall"

// ownGroup is never reached here: ensureRabbitMQ refuses first.
func ownGroup() *syscall.SysProcAttr { return nil }
