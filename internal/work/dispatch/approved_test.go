package dispatch

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/toolwicket/toolwicket/internal/core/mcp"
	"github.com/toolwicket/toolwicket/internal/state/events"
	"github.com/toolwicket/toolwicket/internal/state/store"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

// The two letters may come from different nodes, and so in either order.
func TestAnAnswerMayOvertakeTheQuestionsReceipt(t *testing.T) {
	t.Parallel()
	const receipt, answer = string(letterTaken), `{"from":"elsewhere","result":{"action":"accept"}}`
	for _, letters := range [][]string{{receipt, answer}, {answer, receipt}} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		bus := events.New(new(store.Store), slog.New(slog.DiscardHandler))
		box, closeBox := bus.Open("attending")
		got := make(chan mcp.Object)
		go func() { got <- (&attendant{bus, "attending"}).Ask(ctx, mcp.Elicit, nil) }()

		question := testenv.Must(mcp.ParseObject(testenv.Must(box.Next(ctx))(t)))(t)
		for _, letter := range letters {
			bus.Send(ctx, question.String("at"), []byte(letter))
		}

		if action := (<-got).Object("result").String("action"); action != "accept" {
			t.Errorf("after %q, the action is %q", letters, action)
		}
		closeBox()
		cancel()
	}
}
