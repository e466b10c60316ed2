package tooldef

import (
	"strings"
	"testing"
)

func TestDiffShowsOnlyWhatChanged(t *testing.T) {
	before := parse(t, `{"name":"t","description":"Reads C:\\new.\nIt is safe."}`)
	after := parse(t, `{"description":"Reads C:\\new.\nIt is \u202esafe.","name":"t"}`)
	const want = `--- reviewed
+++ current
@@ -1,6 +1,6 @@
 {
   "description": "Reads C:\\new.\n
-    It is safe.",
+    It is <U+202E>safe.",
   "inputSchema": {
     "type": "object"
   },
`
	if got := Diff(before, after); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if got := Diff(nil, after); !strings.Contains(got, `+  "name": "t"`) {
		t.Errorf("a new tool shows as\n%s", got)
	}
}

func TestVisible(t *testing.T) {
	const ordinary = "café\t世界\nשלום ⚠\uFE0F 1\uFE0F\u20E3 ℹ\uFE0F"
	for text, want := range map[string]string{
		ordinary:                    ordinary,
		"a\u200Bb\u2066\uFEFF":      "a<U+200B>b<U+2066><U+FEFF>",
		"\U000E0041\u3164\u2028":    "<U+E0041><U+3164><U+2028>",
		"\x1b[2J\r\x7f\u009b":       "<U+001B>[2J<U+000D><U+007F><U+009B>",
		"a\uFE0F 1\uFE0F":           "a<U+FE0F> 1<U+FE0F>",
		"⚠\uFE0F\uFE0F ⚠\U000E0100": "⚠\uFE0F<U+FE0F> ⚠<U+E0100>",
		"\x9b":                      "\uFFFD",
	} {
		if got := Visible(text); got != want {
			t.Errorf("%+q: got %+q, want %+q", text, got, want)
		}
	}
}
