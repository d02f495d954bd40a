//go:build unix

package main

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"time"
)

func cpuTime() (time.Duration, error) {
	var u syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &u)
	return time.Duration(u.Utime.Nano() + u.Stime.Nano()), err
}

func peakRSS() (uint64, error) {
	if runtime.GOOS == "linux" { // where getrusage would count the parent's peak too
		status, err := os.ReadFile("/proc/self/status")
		if err != nil {
			return 0, err
		}
		_, line, _ := strings.Cut(string(status), "VmHWM:")
		var kib uint64
		_, err = fmt.Sscan(line, &kib)
		return kib << 10, err
	}
	var u syscall.Rusage
	err := syscall.Getrusage(syscall.RUSAGE_SELF, &u)
	if runtime.GOOS == "darwin" {
		return uint64(u.Maxrss), err
	}
	return uint64(u.Maxrss) << 10, err
}
