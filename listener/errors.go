package listener

import "github.com/springhare/springhare/internal/handler"

// Permanent marks an error that no retry can mend, so the message is given up
// now. The mark counts however the error is then wrapped or joined.
// Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &handler.Permanent{Err: err}
}

// Failed says that only these items of a batch failed, by their index in the
// handler's slice; the rest are acked. It is nil if no item has an error. An
// index out of range, or joining it with another error, fails the whole batch.
func Failed(items map[int]error) error {
	failed := handler.Failed{}
	for i, err := range items {
		if err != nil {
			failed[i] = err
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return failed
}
