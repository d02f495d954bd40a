//go:build chaos

package chaos

const full = true
