package wire

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/springhare/springhare/message"
)

// A gzip writer is about a megabyte, too much to allocate for each message.
var gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// Gzip compresses m as Spring's GZipPostProcessor does.
func Gzip(m message.Message) message.Message {
	var out bytes.Buffer
	w := gzipWriters.Get().(*gzip.Writer)
	w.Reset(&out)
	_, _ = w.Write(m.Body) // a bytes.Buffer takes every write
	_ = w.Close()
	gzipWriters.Put(w)
	m.Body = out.Bytes()
	m.ContentEncoding = strings.TrimSuffix("gzip, "+m.ContentEncoding, ", ")
	m.Headers = With(m.Headers, message.Headers{autoDecompress: true})
	return m
}

// compression splits "gzip, UTF-8" or "gzip:UTF-8". The format is "" if the
// encoding names none.
func compression(encoding string) (format, rest string) {
	if encoding == "" || encoding == "UTF-8" {
		return "", encoding
	}
	format = encoding
	if i := strings.IndexAny(encoding, ",:"); i >= 0 {
		format, rest = encoding[:i], strings.TrimSpace(encoding[i+1:])
	}
	switch format = strings.ToLower(strings.TrimSpace(format)); format {
	case "gzip", "deflate", "zip":
		return format, rest
	}
	return "", encoding
}

// IsPlain reports whether Inflate would return m as it is.
func IsPlain(m *message.Message, limit int) bool {
	format, _ := compression(m.ContentEncoding)
	return format == "" && len(m.Body) <= limit
}

// Inflate undoes m's compression, if it has any, and refuses a body of more
// than limit bytes.
func Inflate(m message.Message, limit int) (message.Message, error) {
	if format, rest := compression(m.ContentEncoding); format != "" {
		r, err := inflater(format, m.Body)
		if err == nil {
			m.Body, err = io.ReadAll(io.LimitReader(r, int64(limit)+1))
		}
		if err != nil {
			return m, fmt.Errorf("the %s body is corrupt: %w", format, err)
		}
		m.ContentEncoding, m.Headers = rest, without(m.Headers, autoDecompress)
	}
	if len(m.Body) > limit {
		return m, fmt.Errorf("the body is, or inflates to, more than max-inbound-message-body-size (%d bytes)", limit)
	}
	return m, nil
}

func inflater(format string, body []byte) (io.Reader, error) {
	r := bytes.NewReader(body)
	switch format {
	case "gzip":
		return gzip.NewReader(r)
	case "deflate":
		return zlib.NewReader(r)
	}
	archive, err := zip.NewReader(r, r.Size())
	if err != nil {
		return nil, err
	}
	if len(archive.File) != 1 {
		return nil, errors.New("the archive does not hold exactly one entry")
	}
	return archive.File[0].Open()
}
