package terraform_test

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"slices"
	"testing"

	"drover/internal/plan"
	"drover/internal/plan/terraform"
)

// smallValue matches a member's value that holds no other.
var smallValue = regexp.MustCompile(`": ?("(?:[^"\\]|\\.)*"|[-\w.]+|\[\]|\{\})`)

// FuzzImport replaces one value of a real file, since random bytes would seldom get past the JSON reader.
func FuzzImport(f *testing.F) {
	var files [][]byte
	var values [][][]int
	for i, name := range []string{"plan.json", "state.json", "template.json"} {
		text, err := os.ReadFile("testdata/" + name)
		if err != nil {
			f.Fatal(err)
		}
		files, values = append(files, text), append(values, smallValue.FindAllSubmatchIndex(text, -1))
		for n, value := range []string{`null`, `-1`, `1e99`, `""`, `"a/b"`, `true`, `[null]`, `[[]]`, `[{}]`, `["a"]`, `{"a": null}`} {
			f.Add(uint8(i), uint16(n*37), []byte(value))
		}
	}
	f.Fuzz(func(t *testing.T, file uint8, nth uint16, value []byte) {
		if !json.Valid(value) {
			return
		}
		i := int(file) % len(files)
		at := values[i][int(nth)%len(values[i])]
		result, err := terraform.Import(slices.Concat(files[i][:at[2]], value, files[i][at[3]:]))
		if _, refused := errors.AsType[*terraform.Refusal](err); refused {
			return
		} else if err != nil {
			t.Fatalf("not a refusal: %v", err)
		}
		for _, imported := range result.Plans {
			resolved, _ := plan.Resolve(imported.Plan, nil)
			if terraform.Export(resolved, terraform.Standing{}).Text == "" {
				t.Errorf("%s exports to nothing", resolved.Name)
			}
		}
	})
}
