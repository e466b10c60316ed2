package mcp

import (
	"testing"

	"github.com/toolwicket/toolwicket/internal/core/fault"
)

func TestResultsSuitTheirRevision(t *testing.T) {
	const (
		theirs = `"` + MetaServerInfo + `":{"name":"theirs"}`
		audio  = `{"type":"audio","mimeType":"audio/wav"}`
		link   = `{"type":"resource_link","name":"a","uri":"test://a"}`
	)
	ours := `"` + MetaServerInfo + `":` + Implementation
	for _, tt := range []struct {
		name       string
		rev        Revision
		from, want string
	}{
		{"nothing to change", LatestSession, `{"z":1.10,"content":[` + link + `],"_meta":{ "a":1 }}`, `{"z":1.10,"content":[` + link + `],"_meta":{ "a":1 }}`},
		{"the modern envelope is stripped", LatestSession, `{"resultType":"complete","a":1,"_meta":{` + theirs + `}}`, `{"a":1}`},
		{"other _meta stays", LatestSession, `{"_meta":{"z":1,` + theirs + `,"a":2}}`, `{"_meta":{"z":1,"a":2}}`},
		{"the modern envelope is added", Latest, `{"structuredContent":[1]}`, `{"structuredContent":[1],"resultType":"complete","_meta":{` + ours + `}}`},
		{"the modern envelope is replaced", Latest, `{"_meta":{` + theirs + `,"a":1},"resultType":"x"}`, `{"_meta":{` + ours + `,"a":1},"resultType":"complete"}`},
		{"a repeated member cannot outlive that", Latest, `{"resultType":"x","resultType":"input_required"}`, `{"resultType":"complete","_meta":{` + ours + `}}`},
		{"nor stripping", LatestSession, `{"resultType":"x","a":1,"resultType":"y"}`, `{"a":1}`},
		{"an array becomes text", LatestSession, `{"content":[ ],"structuredContent":["a"]}`, `{"content":[{"type":"text","text":"[\"a\"]"}]}`},
		{"text is kept in its place", LatestSession, `{"content":[{"type":"text"}],"structuredContent":1}`, `{"content":[{"type":"text"}]}`},
		{"null is dropped", LatestSession, `{"content":[],"structuredContent":null}`, `{"content":[]}`},
		{"a link is described", Rev20250326, `{"content":[` + audio + `,` + link + `]}`, `{"content":[` + audio + `,{"type":"text","text":"Resource a: test://a"}]}`},
		{"audio is described", Rev20241105, `{"content":[7,` + audio + `]}`, `{"content":[7,{"type":"text","text":"Audio (audio/wav) that this client cannot receive."}]}`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			from := []byte(tt.from)
			result, err := ParseObject(from)
			if err != nil {
				t.Fatal(err)
			}
			if got := ForRevision(Downgrade(result, tt.rev), tt.rev).Append(nil); string(got) != tt.want {
				t.Errorf("\n got %s\nwant %s", got, tt.want)
			}
			if string(from) != tt.from || string(result.Append(nil)) != tt.from {
				t.Errorf("the original became %s", result.Append(nil))
			}
		})
	}
}

func TestFailureResult(t *testing.T) {
	got := FailureResult(fault.New(fault.Busy, `It is "full".`).Then("Wait."), NewMember("more", []byte("1"))).Append(nil)
	const want = `{"content":[{"type":"text","text":"busy: It is \"full\". Wait."}],"isError":true,"_meta":{"toolwicket/code":"busy","more":1}}`
	if string(got) != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}
