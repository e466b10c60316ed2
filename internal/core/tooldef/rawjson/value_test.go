package rawjson

import (
	"bytes"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func FuzzAgreesWithTheDecoder(f *testing.F) {
	for _, seed := range []string{
		` { "a" : [1, {"b":"}]\\"}], "\u0063\"": -1.5e3 , "":null} `, `[[],{},"",true]`, `{"a"`, `["\`, `}`, ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		v := Value(text)
		members, elements := 0, []Value(nil)
		for range v.Members() {
			members++
		}
		for element := range v.Elements() {
			elements = append(elements, element)
		}
		for token := range v.Tokens() {
			if len(token) == 0 {
				t.Fatal("empty token")
			}
		}

		var object map[string]jsontext.Value
		if json.Unmarshal(text, &object) == nil && members != len(object) {
			t.Fatalf("got %d members, want %d", members, len(object))
		}
		for name, want := range object {
			if got := v.Get(name); jsontext.Value(text).IsValid() && !bytes.Equal(got, want) {
				t.Errorf("Get(%q) = %s, want %s", name, got, want)
			}
		}
		var array []jsontext.Value
		if json.Unmarshal(text, &array) != nil {
			return
		}
		if len(elements) != len(array) {
			t.Fatalf("got %d elements, want %d", len(elements), len(array))
		}
		for i, want := range array {
			if !bytes.Equal(elements[i], want) {
				t.Errorf("element %d = %s, want %s", i, elements[i], want)
			}
		}
	})
}

func TestNumbersAreExactOrRefused(t *testing.T) {
	for text, want := range map[string]any{
		"42": int64(42), "42.0": int64(42), "4.2e1": int64(42), "4200E-2": int64(42), "-0.0": int64(0),
		"9007199254740993": int64(9007199254740993), "-9223372036854775808": int64(-1 << 63),
		"18446744073709551615": uint64(1<<64 - 1), "1e19": uint64(1e19),
		"1.10": 1.1, "-0.001": -0.001, "1e-7": 1e-7, "0.30000000000000004": 0.30000000000000004,
		"18446744073709551616": nil, "-9223372036854775809": nil, "1e999": nil, "1e-999": nil, "1e99999999999": nil,
		"100.0000000000000000001": nil, "9007199254740992.5": nil, `"1"`: nil, "null": nil, "": nil,
	} {
		var got any
		if n, ok := Value(text).Int(); ok {
			got = n
		} else if n, ok := Value(text).Uint(); ok {
			got = n
		} else if f, ok := Value(text).Fraction(); ok {
			got = f
		}
		if got != want {
			t.Errorf("%s: got %T %[2]v, want %T %[3]v", text, got, want)
		}
	}
}
