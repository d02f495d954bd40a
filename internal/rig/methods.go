package rig

import "encoding/binary"

// Method is an AMQP method: its class id, then its method id.
type Method uint32

// The methods that tests watch for.
const (
	ConnectionStartOk Method = 10<<16 | 11
	ConnectionTuneOk  Method = 10<<16 | 31
	ConnectionOpen    Method = 10<<16 | 40
	ChannelOpen       Method = 20<<16 | 10
	ExchangeDeclare   Method = 40<<16 | 10
	QueueDeclare      Method = 50<<16 | 10
	QueueBind         Method = 50<<16 | 20
	BasicQos          Method = 60<<16 | 10
	BasicConsume      Method = 60<<16 | 20
	BasicPublish      Method = 60<<16 | 40
	BasicAck          Method = 60<<16 | 80
	BasicReject       Method = 60<<16 | 90
	BasicNack         Method = 60<<16 | 120
)

// Watch has fn called, from many goroutines, for each method that a client sends
// without TLS, before it is forwarded. If fn cuts or stalls the proxy, the broker
// does not get that method. args is valid only during the call.
func (p *Proxy) Watch(fn func(m Method, args []byte)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watch = fn
}

// methodReader finds the method frames in what one client sends.
type methodReader struct {
	proxy   *Proxy
	greeted bool
	opaque  bool
	pending []byte
}

func (r *methodReader) Write(data []byte) (int, error) {
	const greeting, header, methodFrame = 8, 7, 1
	if r.opaque {
		return len(data), nil
	}
	r.proxy.mu.Lock()
	watch := r.proxy.watch
	r.proxy.mu.Unlock()
	r.pending = append(r.pending, data...)
	rest := r.pending
	if !r.greeted && len(rest) >= greeting {
		r.greeted, r.opaque, rest = true, string(rest[:4]) != "AMQP", rest[greeting:]
	}
	for r.greeted && !r.opaque && len(rest) >= header {
		end := header + int(binary.BigEndian.Uint32(rest[3:]))
		if len(rest) <= end {
			break
		}
		if rest[0] == methodFrame && watch != nil {
			watch(Method(binary.BigEndian.Uint32(rest[header:])), rest[header+4:end])
		}
		rest = rest[end+1:]
	}
	r.pending = r.pending[:copy(r.pending, rest)]
	return len(data), nil
}
