package rig

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
)

const (
	loopback = "127.0.0.1"

	// Blocks lie below the ephemeral range, so that no outgoing connection
	// takes a port while its node is down.
	lowestPort = 10240
	blockSize  = 16
	blockCount = 640
)

// portBlock is blockSize-1 free ports from first on. Listening on the port
// before them keeps other processes' rigs away.
type portBlock struct {
	first int
	lock  net.Listener
}

func reservePorts() (portBlock, error) {
	for _, block := range rand.Perm(blockCount) {
		base := lowestPort + block*blockSize
		lock, err := listen(base)
		if err != nil {
			continue
		}
		if allFree(base+1, base+blockSize) {
			return portBlock{base + 1, lock}, nil
		}
		lock.Close()
	}
	return portBlock{}, errors.New("found no free ports on " + loopback)
}

func allFree(from, to int) bool {
	for port := from; port < to; port++ {
		l, err := listen(port)
		if err != nil {
			return false
		}
		l.Close()
	}
	return true
}

func listen(port int) (net.Listener, error) { return net.Listen("tcp", local(port)) }

func local(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

// reach returns nil if something listens on the port.
func reach(port int) error {
	conn, err := net.Dial("tcp", local(port))
	if err != nil {
		return err
	}
	return conn.Close()
}
