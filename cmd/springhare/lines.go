package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// tooLong is the error of a body over this limit.
type tooLong int

func (limit tooLong) Error() string {
	return fmt.Sprintf("not sent: the body is over template.max-message-size (%d bytes)", int(limit))
}

// lineReader differs from bufio.Scanner in that a line over the limit fails
// alone, and a line cut off by a read error is not returned.
type lineReader struct {
	in    *bufio.Reader
	limit int
	// skipping says that the rest of a line over the limit is still unread.
	started, skipping, ended bool
}

func newLineReader(in io.Reader, limit int) *lineReader {
	return &lineReader{in: bufio.NewReaderSize(in, 64<<10), limit: limit}
}

// next returns a line without its LF or CRLF, in memory of its own.
func (r *lineReader) next() ([]byte, error) {
	if err := r.start(); err != nil {
		return nil, err
	}
	var line []byte
	for !r.ended {
		part, err := r.in.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		if r.ended = errors.Is(err, io.EOF); err != nil && !more && !r.ended {
			return nil, err
		}
		if r.skipping {
			r.skipping = more
			continue
		}
		line = append(line, part...)
		body := bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
		if len(body) > r.limit {
			r.skipping = more
			return nil, tooLong(r.limit)
		}
		if !more && len(line) > 0 {
			return body, nil
		}
	}
	return nil, io.EOF
}

// start honours a byte order mark, as Windows tools write. Looking for one takes
// three bytes, which a short first line should not have to wait for.
func (r *lineReader) start() error {
	if r.started {
		return nil
	}
	r.started = true
	first, err := r.in.Peek(1)
	if err == nil && first[0] >= 0xEF {
		r.in = bufio.NewReader(transform.NewReader(r.in, unicode.BOMOverride(transform.Nop)))
	}
	return err
}
