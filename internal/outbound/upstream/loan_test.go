package upstream

import (
	"errors"
	"io"
	"testing"
	"testing/iotest"
)

func TestLentArgumentsCannotBeReadOnceRecalled(t *testing.T) {
	l := &loan{at: 2, arguments: []byte("lent")}
	if err := iotest.TestReader(l.within([]byte("[(]")), []byte("[(lent]")); err != nil {
		t.Error(err)
	}
	late := l.within([]byte("[(]"))
	l.recall()
	if got, err := io.ReadAll(late); string(got) != "[(" || !errors.Is(err, errRecalled) {
		t.Errorf("got %q, %v", got, err)
	}
}
