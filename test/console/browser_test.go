package console_test

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/toolwicket/toolwicket/internal/testenv"
)

//go:embed page.js
var pageScript string

// patience only keeps a broken test from hanging.
const patience = time.Minute

// A screen is the size of a window.
type screen struct{ width, height int64 }

var (
	desktop = screen{1440, 900}
	phone   = screen{390, 844}
)

// A browser is one person's tab, with cookies of its own. It says yes to every
// question that a page asks.
type browser struct {
	t   *testing.T
	ctx context.Context //nolint:containedctx // It is how chromedp names a tab.
	// base is what paths are relative to, and scope selects the part of the page in use.
	base, scope string
}

func newBrowser(t *testing.T, base string) *browser {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(chromium(t), chromedp.WithNewBrowserContext())
	b := &browser{t, ctx, base, "body"}
	b.do()
	messages, dialogs, watched := chromedp.Console(ctx), chromedp.Events(ctx, page.JavascriptDialogOpening), make(chan struct{})
	go func() {
		defer close(watched)
		for m, err := range messages {
			if err == nil && isFault(m) {
				t.Errorf("the browser's console has %s (%s)", m, m.URL)
			}
		}
	}()
	go func() {
		for range dialogs { //nolint:errcheck // An error is the tab closing.
			_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, page.HandleJavaScriptDialogParams{Accept: true}) // The tab may have closed.
		}
	}()
	t.Cleanup(func() { closeTab(); <-watched })
	call(b, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	b.resize(desktop)
	return b
}

// isFault passes over the status of a refused form, which the browser logs as an error.
func isFault(m chromedp.ConsoleMessage) bool {
	if m.Source == "network" {
		return strings.Contains(m.URL, "/static/") || strings.Contains(m.Text, "status of 500")
	}
	return m.Type == chromedp.ConsoleError || m.IsException()
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	testenv.Check(b.t, chromedp.Do(b.ctx, steps...))
}

func (b *browser) resize(s screen) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(s.width, s.height))
}

// in returns the browser, held to the parts of the page that a CSS selector matches.
func (b *browser) in(selector string) *browser {
	part := *b
	part.scope = selector
	return &part
}

// script makes an expression that may use page.js. Each %s takes a string.
func script(expression string, values ...string) string {
	quoted := make([]any, len(values))
	for i, value := range values {
		quoted[i], _ = json.Marshal(value) // Any string can be.
	}
	return "(() => {" + pageScript + "\nreturn " + fmt.Sprintf(expression, quoted...) + "})()"
}

// ask returns the value of an expression, once the page is idle and the value is not null.
func ask[T any](b *browser, expression string, values ...string) T {
	b.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(25 * time.Millisecond) {
		// An error may only mean that the page is being replaced.
		answer, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]*T](script("[idle() ? ("+expression+") ?? null : null]", values...)))
		if err == nil && answer[0] != nil {
			return *answer[0]
		}
		if time.Now().After(deadline) {
			shows, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`location.href + "\n" + document.body.innerText`))
			b.t.Fatalf("waited in vain for %s with %q (%v), at %.4000s", expression, values, err, shows)
		}
	}
}

// until waits for an expression to be true.
func (b *browser) until(expression string, values ...string) {
	b.t.Helper()
	ask[bool](b, "("+expression+") ? true : null", values...)
}

// open goes to a path of the console, or to a whole address.
func (b *browser) open(address string) {
	b.t.Helper()
	if strings.HasPrefix(address, "/") {
		address = b.base + address
	}
	b.do(chromedp.Navigate(address))
}

// see waits until each text shows.
func (b *browser) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until("textOf(%s).includes(%s)", b.scope, text)
	}
}

// seeNo waits until a text does not show.
func (b *browser) seeNo(text string) {
	b.t.Helper()
	b.until("!textOf(%s).includes(%s)", b.scope, text)
}

// at waits until the address is a path of the console, with its query.
func (b *browser) at(path string) {
	b.t.Helper()
	b.until("location.href === %s", b.base+path)
}

// text returns what shows, with its lines and spaces, once there is something.
func (b *browser) text() string {
	b.t.Helper()
	return ask[string](b, "document.querySelector(%s)?.innerText || null", b.scope)
}

type point struct{ X, Y float64 }

// click clicks the first link, button, fold or field that has a name.
func (b *browser) click(name string) {
	b.t.Helper()
	p := ask[point](b, "reach(find(%s, %s))", b.scope, name)
	b.do(chromedp.MouseClickXY(p.X, p.Y))
}

// unfold opens every fold.
func (b *browser) unfold() {
	b.t.Helper()
	b.until(`(document.querySelectorAll("main details").forEach((fold) => (fold.open = true)), true)`)
}

// fill replaces the text of a field.
func (b *browser) fill(name, text string) {
	b.t.Helper()
	b.click(name)
	b.until("(document.activeElement.select(), true)")
	b.press(kb.Backspace)
	call(b, input.InsertText, input.InsertTextParams{Text: text})
}

// choose picks an option of a list by its words.
func (b *browser) choose(name, option string) {
	b.t.Helper()
	b.until("choose(find(%s, %s), %s)", b.scope, name, option)
}

// value returns what a field holds.
func (b *browser) value(name string) string {
	b.t.Helper()
	return ask[string](b, "find(%s, %s)?.value", b.scope, name)
}

// ticked reports whether a checkbox is.
func (b *browser) ticked(name string) bool {
	b.t.Helper()
	return ask[bool](b, "find(%s, %s)?.checked", b.scope, name)
}

// press presses keys, such as "j" or kb.Enter, one after the other.
func (b *browser) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// focusIsOn waits until a control has the focus, and shows that it has.
func (b *browser) focusIsOn(name string) {
	b.t.Helper()
	b.until(`nameOf(document.activeElement) === %s && getComputedStyle(document.activeElement).outlineStyle !== "none"`, name)
}

// call sends a command of the DevTools protocol.
func call[P, R any](b *browser, command cdp.Command[P, R], params P) R {
	b.t.Helper()
	result, err := chromedp.Call(b.ctx, command, params)
	testenv.Check(b.t, err)
	return result
}
