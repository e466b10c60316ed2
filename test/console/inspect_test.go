package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/toolwicket/toolwicket/internal/face/console"
	"github.com/toolwicket/toolwicket/internal/testenv"
)

const seriousViolations = `axe.run({resultTypes: ["violations"], preload: false}).then(({violations}) => violations
	.filter((v) => v.impact === "serious" || v.impact === "critical")
	.map((v) => v.id + ": " + v.nodes[0].html + " " + v.nodes[0].failureSummary))`

// inspected has the patterns of the routes whose pages were.
var inspected sync.Map

// notPages matches the routes that give a file, a part of a page, or only a redirect.
var notPages = regexp.MustCompile(`^POST |/static/|\.json$|\{\$\}|/(live|starts|tool|export)$`)

func routeOf(path string) string {
	mux := http.NewServeMux()
	for _, route := range console.Routes() {
		mux.Handle(route.Pattern, http.NotFoundHandler())
	}
	_, pattern := mux.Handler(httptest.NewRequest(http.MethodGet, path, nil))
	return pattern
}

func uninspected() (patterns []string) {
	for _, route := range console.Routes() {
		if _, ok := inspected.Load(route.Pattern); !ok && !notPages.MatchString(route.Pattern) {
			patterns = append(patterns, route.Pattern)
		}
	}
	return patterns
}

// inspect holds the page as it stands to what every page must be, light and
// dark: no wider than its window, with no control that cuts off its words, and
// without a serious violation that axe-core can find. It leaves the window at the desktop's size.
func (b *browser) inspect(name string) {
	b.t.Helper()
	axe, err := os.ReadFile(testenv.Path(b.t, "test", "node", "node_modules", "axe-core", "axe.min.js"))
	if err != nil {
		testenv.Missing(b.t, "axe-core", "run npm ci in test/node")
	}
	inspected.Store(routeOf(ask[string](b, "location.pathname")), true)
	if !ask[bool](b, `"axe" in window`) {
		_, err = chromedp.Run(b.ctx, chromedp.Evaluate[bool](string(axe)+";true"))
		testenv.Check(b.t, err)
	}
	for _, view := range []struct {
		screen
		scheme, other string
	}{{phone, "dark", "light"}, {desktop, "light", "dark"}} {
		b.resize(view.screen)
		b.screenshot(name, view.screen, view.other)
		b.screenshot(name, view.screen, view.scheme)
		b.prefer(view.scheme)
		if width := ask[int64](b, "document.documentElement.scrollWidth"); width > view.width {
			b.t.Errorf("%s is %d pixels wide in a window of %d", name, width, view.width)
		}
		if texts := ask[[]string](b, "clipped()"); len(texts) > 0 {
			b.t.Errorf("%s cuts off %q at %d pixels", name, texts, view.width)
		}
		violations, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string](seriousViolations, chromedp.EvalAwaitPromise))
		testenv.Check(b.t, err)
		for _, violation := range violations {
			b.t.Errorf("%s, %s at %d pixels: %s", name, view.scheme, view.width, violation)
		}
	}
}

func (b *browser) prefer(scheme string) {
	b.t.Helper()
	call(b, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
}

// screenshot saves the page, up to a height of three screens, if a folder is named for that.
func (b *browser) screenshot(name string, s screen, scheme string) {
	b.t.Helper()
	folder := os.Getenv("TOOLWICKET_TEST_SCREENSHOTS")
	if folder == "" {
		return
	}
	b.prefer(scheme)
	b.resize(screen{s.width, min(ask[int64](b, "(scrollTo(0, 0), document.documentElement.scrollHeight)"), 3*s.height)})
	defer b.resize(s)
	image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
	testenv.Check(b.t, err)
	testenv.Check(b.t, os.WriteFile(filepath.Join(folder, fmt.Sprintf("%s-%d-%s.png", name, s.width, scheme)), image, 0o600))
}
