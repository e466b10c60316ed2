package tooldef

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestValidateListsEachProblem(t *testing.T) {
	d := parse(t, typical)
	for args, want := range map[string][]string{
		`{"owner":"a","repo":"b","title":"c","milestone":9007199254740993}`: nil,
		`{"owner":"a","repo":"b","title":"c","milestone":9007199254740994}`: {"/milestone"},
		`{"owner":1,"repo":"b"}`: {"'/owner': got number, want string", "missing property 'title'"},
		``:                       {"missing properties"},
		`{"owner":`:              {"not valid JSON"},
		`{"milestone":1e999999}`: {"out of range"},
	} {
		problems, skipped := d.Validate([]byte(args))
		if skipped != "" || len(problems) != len(want) {
			t.Errorf("%s: got %q, skipped %q; want %q", args, problems, skipped, want)
			continue
		}
		for i := range want {
			if !strings.Contains(problems[i], want[i]) {
				t.Errorf("%s: got %q, want %q", args, problems[i], want[i])
			}
		}
	}
}

func TestValidateSkipsWhatItCannotCompile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{"type":"string"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for schema, want := range map[string]string{
		`{"pattern":"^(?!x)"}`:                             "(?!",
		`{"$ref":"file://` + filepath.ToSlash(file) + `"}`: "not followed",
	} {
		problems, skipped := parse(t, taking(`"properties":{"a":`+schema+`}`)).Validate([]byte(`{"a":1}`))
		if problems != nil || !strings.Contains(skipped, want) {
			t.Errorf("%s: got %q, skipped %q; want it skipped for %q", schema, problems, skipped, want)
		}
	}
}
