package console_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/toolwicket/toolwicket/internal/testenv"
)

var stopChromium = func() {}

// skipped says that some test lacked a program.
var skipped atomic.Bool

// TestMain fails a whole run that has left a page uninspected.
func TestMain(m *testing.M) {
	code := m.Run()
	stopChromium()
	whole := !skipped.Load()
	for _, filter := range []string{"test.run", "test.skip", "test.list"} {
		whole = whole && flag.Lookup(filter).Value.String() == ""
	}
	if missing := uninspected(); code == 0 && whole && missing != nil {
		fmt.Fprintf(os.Stderr, "FAIL: no test inspects %q\n", missing)
		code = 1
	}
	os.Exit(code)
}

// startChromium starts the one process that all tests share. It can reach only 127.0.0.1.
var startChromium = sync.OnceValues(func() (context.Context, error) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.DisableGPU, chromedp.StartTimeout(time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Its sandbox refuses root.
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("hide-scrollbars", true),
	)
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stop := chromedp.NewContext(allocator)
	stopChromium = func() { stop(); release() }
	return ctx, chromedp.Do(ctx)
})

func chromium(t *testing.T) context.Context {
	t.Helper()
	t.Cleanup(func() { skipped.CompareAndSwap(false, t.Skipped()) })
	if _, err := exec.LookPath("chromium"); err != nil {
		testenv.Missing(t, "Chromium", "put chromium on the PATH, or run .ci/run once")
	}
	ctx, err := startChromium()
	if err != nil {
		t.Fatalf("starting Chromium: %v", err)
	}
	return ctx
}
