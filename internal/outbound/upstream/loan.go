package upstream

import (
	"bytes"
	"errors"
	"io"
	"sync"
)

// lendFrom is the size from which arguments are sent from where they were read.
// A copy would be garbage, and memory that no budget counts.
const lendFrom = 64 << 10

var errRecalled = errors.New("the request has ended")

// A loan lets the HTTP client read a caller's arguments until they are recalled,
// since it may go on reading after it has returned an answer.
type loan struct {
	at int // where in the request they belong

	mu        sync.Mutex
	arguments []byte
}

// within returns a reader of the request with the arguments in their place.
func (l *loan) within(request []byte) io.Reader {
	lent := io.NewSectionReader(l, 0, 1<<62)
	return io.MultiReader(bytes.NewReader(request[:l.at]), lent, bytes.NewReader(request[l.at:]))
}

func (l *loan) ReadAt(p []byte, offset int64) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.arguments == nil {
		return 0, errRecalled
	}
	return bytes.NewReader(l.arguments).ReadAt(p, offset)
}

func (l *loan) recall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.arguments = nil
}
